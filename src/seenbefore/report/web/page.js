// Shows the view that the address names: a fleet's overview, or one stream.

let overview = null, detail = null;

// An address can hold only well-formed text.
const streamNamed = (key) => content.streams.find((stream) => !content.fleet || stream.key.toWellFormed() === key);

function showKey(stream) {
  const entry = content.fleet?.keys[content.streams.indexOf(stream)];
  byId("fleet").hidden = !content.fleet && !stream.key;
  byId("all-keys").hidden = !content.fleet;
  byId("key").selectedIndex = content.streams.indexOf(stream);
  byId("reasons").replaceChildren(...reasonWords(entry?.reasons ?? []));
}

function route() {
  const address = readAddress(), stream = streamNamed(address.key);
  byId("overview").hidden = Boolean(stream) || !content.fleet;
  byId("detail").hidden = !stream;
  if (stream) {
    showKey(stream);
    if (detail?.stream !== stream) detail = new Detail(stream);
    detail.open(address);
  } else if (content.fleet) {
    detail = null;
    (overview ??= new Overview(content.fleet)).showHeader();
  } else showHeader("There were no rows.", {});
  document.body.dataset.drawn = stream?.key ?? "";
}

function start() {
  byId("key").append(...content.streams.map((stream) => element("option", {}, keyName(stream.key))));
  byId("key").onchange = ({ target }) => (location.hash = addressOf({ key: content.streams[target.selectedIndex].key }));
  // Back restores the scrolling, and a link must begin at the top.
  byId("keys").addEventListener("click", (event) => event.target.href && !event.ctrlKey && !event.metaKey && setTimeout(scrollTo, 0, 0, 0));
  closePickerWhenLeft();
  new ResizeObserver(() => detail && detail.timeline.pixels !== detail.timeline.drawnPixels && detail.timeline.draw()).observe(document.body);
  window.onpopstate = route;
  route();
}

start();
