// Shows the view that the address names: a fleet's overview, or one stream.

const TITLE = document.title;
var overview = null, detail = null; // Firefox's driver cannot see a `let`.

// An address can hold only well-formed text.
const isNamed = (key) => (one) => !content.fleet || one.key.toWellFormed() === key;

function showKey(stream) {
  const entry = content.fleet?.keys.find((one) => one.key === stream.key);
  byId("fleet").hidden = !content.fleet && !stream.key;
  byId("all-keys").hidden = !content.fleet;
  byId("key").selectedIndex = content.streams.indexOf(stream);
  byId("reasons").replaceChildren(...(entry ? reasonLines(entry) : []));
}

function route() {
  const address = readAddress(), stream = content.streams.find(isNamed(address.key));
  byId("overview").hidden = Boolean(stream) || !content.fleet;
  byId("detail").hidden = !stream;
  document.title = stream?.key ? `${stream.key} · ${TITLE}` : TITLE;
  if (stream) {
    const answer = stream.alternatives[address.answer - 1] ? address.answer : 0;
    showKey(stream);
    if (detail?.source !== stream || detail.answer !== answer) detail = new Detail(stream, answer);
    detail.open(address);
  } else if (content.fleet) {
    detail = null;
    (overview ??= new Overview(content.fleet)).open(address.key);
  } else showHeader("There were no rows.", {});
  document.body.dataset.drawn = stream?.key ?? "";
}

// The same hours and channels, in another key.
function switchKey({ key }) {
  const { range, answer } = detail.view();
  location.hash = addressOf({ key, answer, range, lanes: detail.laneNames });
}

function start() {
  byId("key").append(...content.streams.map((stream) => element("option", {}, keyName(stream.key))));
  byId("key").onchange = ({ target }) => switchKey(content.streams[target.selectedIndex]);
  // Back restores the scrolling, and a link must begin at the top.
  byId("overview").addEventListener("click", (event) => event.target.href && !event.ctrlKey && !event.metaKey && setTimeout(scrollTo, 0, 0, 0));
  closePickerWhenLeft();
  new ResizeObserver(() => detail && detail.timeline.pixels !== detail.timeline.drawnPixels && detail.timeline.draw()).observe(document.body);
  window.onpopstate = route;
  route();
}

start();
