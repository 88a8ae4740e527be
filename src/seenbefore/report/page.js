// Everything round the timeline: the summary, the cards and the tables.

const EVENTS_AT_ONCE = 100;
const content = JSON.parse(byId("content").textContent);
let timeline = null;

const when = (item) => item.time ?? `row ${whole(item.row)}`;
const percent = (share) => (share < 0.005 ? "under 1%" : `${Math.round(100 * share)}%`);

function fillTable(id, headings, rows) {
  const head = element("tr", {}, ...headings.map((heading) => element("th", {}, heading)));
  byId(id).replaceChildren(...(rows.length ? [element("thead", {}, head), element("tbody", {}, ...rows)] : []));
}

function linkedRow(item, ...cells) {
  const row = element("tr", { title: `Row ${whole(item.row)}. Click to see it on the timeline.` });
  row.append(...[when(item), ...cells].map((cell) => element("td", {}, ...[cell].flat())));
  return pressable(row, () => {
    const box = byId("picker").querySelectorAll("input")[item.furthest?.[0]];
    if (box && !box.checked) box.click();
    timeline.visit(item.place);
  });
}

function showSummary(stream) {
  const [first, last] = stream.times, least = stream.pruned ? "over " : "";
  const extent = `${counted(stream.rows, "row")} of ${counted(stream.channels.length, "channel")}`;
  byId("extent").textContent = `${extent}${first && last ? `, from ${first} to ${last}` : ""}, ${stream.scale}`;
  const facts = {
    Regimes: least + whole(stream.regimeCount),
    Changes: least + whole(stream.changeCount),
    "Top anomaly": stream.anomalies.length ? stream.anomalies[0].score.toFixed(1) : "none",
    "Ends in": chip(stream, stream.stripes.regimes.at(-1)),
  };
  byId("summary").replaceChildren(
    ...Object.entries(facts).map(([name, fact]) => element("div", {}, element("dt", {}, name), element("dd", {}, fact))));
}

function showPicker(stream) {
  const boxes = stream.channels.map((_, at) => element("input", { type: "checkbox", checked: stream.lanes.includes(at) }));
  const [summary, list] = byId("picker").children;
  const count = () => (summary.textContent = `${timeline.lanes.length} of ${stream.channels.length} channels`);
  list.replaceChildren(...boxes.map((box, at) => element("label", {}, box, " ", stream.channels[at])));
  list.onchange = () => {
    timeline.lanes = boxes.flatMap((box, at) => (box.checked ? [at] : []));
    timeline.draw();
    count();
  };
  byId("picker").hidden = boxes.length === 1;
  count();
}

// The median length of the visits that were seen whole.
function typicalVisit(stream, id, visits) {
  const { regimes, thinned } = stream.stripes, edges = timeline.stripeEdges;
  const lengths = regimes.flatMap((regime, at) => (regime === id && at && at < regimes.length - 1 ? [edges[at + 1] - edges[at]] : []));
  if (thinned || !lengths.length) return "";
  lengths.sort((a, b) => a - b);
  const median = (lengths[(lengths.length - 1) >> 1] + lengths[lengths.length >> 1]) / 2;
  const text = { date: duration(median), row: counted(median, "row"), number: `${figure(median)} time units` };
  return `, ${visits === 1 ? "lasting" : "typically"} ${text[stream.axis.kind]}`;
}

function comparison(measure, here, elsewhere) {
  if (measure === "period") return `about ${whole(here)} rows${elsewhere === null ? "" : `, elsewhere ${whole(elsewhere)}`}`;
  if (measure === "rising") return `on ${percent(here)} of steps, elsewhere ${percent(elsewhere)}`;
  const [own, other] = [here, elsewhere].map((value) => (measure === "correlation" ? value.toFixed(2) : figure(value, here - elsewhere)));
  return `${measure} ${own}, elsewhere ${other}`;
}

function traitLine(stream, [channels, verdict, measure, here, elsewhere]) {
  const names = element("b", {}, channels.map((at) => stream.channels[at]).join(" and "));
  return element("li", {}, names, ` ${verdict} `, note(comparison(measure, here, elsewhere)));
}

// A bar of mean ± spread, on a track that spans every regime's bar for the channel.
function levelLine(stream, [channel, mean, spread, low, high]) {
  if (mean === null) return [];
  const bar = element("i", {}), scale = 97 / (high - low || 1);
  Object.assign(bar.style, { left: `${(mean - spread - low) * scale}%`, width: `${2 * spread * scale}%` });
  const track = element("div", { className: "track" }, bar);
  return [note(stream.channels[channel]), track, note(`${figure(mean, spread)} ± ${figure(spread)}`)];
}

function showCards(stream) {
  const cards = stream.cards.map(({ id, rows, visits, traits, levels = [] }) => {
    const alone = stream.cards.length === 1 ? "The only regime so far." : "Close to the average of the others.";
    const lines = traits?.length ? traits.map((trait) => traitLine(stream, trait)) : [element("li", {}, traits ? alone : "No longer in memory.")];
    const title = id in stream.names ? [stream.names[id], " ", note(`regime ${id}`)] : [regimeName(stream, id)];
    const card = element("div", { className: "card", role: "button" },
      element("h3", {}, element("span", {}, ...title), note(`${percent(rows / stream.rows)} of rows`)),
      note(counted(visits, "visit") + typicalVisit(stream, id, visits)),
      element("ul", {}, ...lines),
      element("div", { className: "levels" }, ...levels.flatMap((level) => levelLine(stream, level))));
    return pressable(coloured(card, stream, id), () => {
      timeline.chosen = timeline.chosen === id ? null : id;
      for (const other of cards) other.ariaPressed = other === card && timeline.chosen !== null;
      timeline.draw();
    });
  });
  byId("cards").replaceChildren(...cards);
  const limit = cards.length < stream.regimeCount ? `The ${cards.length} with most rows. ` : "";
  byId("cards-note").textContent = `${limit}Click one to pick it out on the timeline.`;
}

function showFollows(stream) {
  const ids = stream.cards.map((card) => card.id);
  const rows = stream.follows.map((counts, from) => {
    const total = counts.reduce((sum, count) => sum + count);
    const cells = counts.map((count) => {
      const cell = element("td", {}, count ? whole(count) : "");
      if (count) cell.style.background = `rgba(68, 119, 170, ${0.08 + (0.45 * count) / total})`;
      return cell;
    });
    return element("tr", {}, element("th", {}, chip(stream, ids[from])), ...cells);
  });
  const headings = ids.map((id) => chip(stream, id, stream.names[id] ?? `${id}`));
  fillTable("follows", ["from ↓ to →", ...headings], stream.changeCount ? rows : []);
  byId("follows-note").textContent = stream.changeCount ? "How many times each regime gave way to each other." : "The regime never changed.";
}

function showAnomalies(stream) {
  const rows = stream.anomalies.map((peak) => {
    const [channel, value, mean, spread] = peak.furthest ?? [];
    const reading = peak.furthest
      ? [element("b", {}, stream.channels[channel]), ` ${figure(value, spread)} `, note(`usually ${figure(mean, spread)} ± ${figure(spread)}`)]
      : note("its regime is no longer in memory");
    const isFirstSight = stream.events.some(({ kind, row, delay }) => kind === "new" && row <= peak.row && peak.row <= row + delay);
    const regime = [chip(stream, peak.regime), note(isFirstSight ? " first seen here" : "")];
    return linkedRow(peak, peak.score.toFixed(1), regime, reading);
  });
  fillTable("anomalies", ["When", "Score", "Regime", "Furthest from its mean"], rows);
  const { level, rows: count } = stream.notable, odds = 10 ** level;
  byId("anomalies-note").textContent = `A score of ${level} is one row in ${whole(odds)}. `
    + `${counted(count, "row")} reached it, where chance would give about ${figure(Number((stream.rows / odds).toPrecision(2)))}.`;
}

function eventDetail(stream, { kind, previous, delay, usual, scale, moves }) {
  if (kind === "merge") return `${regimeName(stream, previous)} proved to be the same regime`;
  if (kind === "overdue") return `Still going after ${counted(delay, "row")}; a visit usually lasts ${whole(usual)}`;
  if (kind === "gap") return "The stream resumed after an outage";
  if (kind === "rescale") return `Now ${scale}. Earlier events may not match the shading`;
  if (!moves.length) return "A slight change";
  return moves.flatMap(([channel, words], at) => [at ? "; " : "", element("b", {}, stream.channels[channel]), `: ${words}`]);
}

function showEvents(stream, most = EVENTS_AT_ONCE) {
  const kind = byId("kind").value, events = stream.events.filter((event) => !kind || event.kind === kind).reverse();
  const rows = events.slice(0, most).map((event) => {
    const isChange = event.kind === "new" || event.kind === "return";
    const moves = event.kind !== "merge" && event.previous !== event.regime;
    const regimes = [...(moves ? [chip(stream, event.previous), " → "] : []), chip(stream, event.regime)];
    return linkedRow(event, event.kind, regimes, eventDetail(stream, event), isChange ? counted(event.delay, "row") : "");
  });
  fillTable("events", ["When", "Kind", "Regime", "What changed", "Confirmed after"], rows);
  const kept = stream.events.length < stream.eventCount ? `The latest ${whole(stream.events.length)} of ` : "";
  byId("events-note").textContent = stream.eventCount ? `${kept}${counted(stream.eventCount, "event")}, newest first.` : "None.";
  byId("more").hidden = events.length <= most;
  byId("more").onclick = () => showEvents(stream, most + 5 * EVENTS_AT_ONCE);
  byId("kind").onchange = () => showEvents(stream);
}

async function showStream(stream) {
  timeline = new Timeline(stream);
  for (const show of [showSummary, showPicker, showCards, showFollows, showAnomalies, showEvents]) show(stream);
  await timeline.open();
  document.body.dataset.drawn = stream.key ?? "";
}

function start({ streams, keys }) {
  if (!streams.length) {
    byId("extent").textContent = "There were no rows.";
    document.body.dataset.drawn = "";
    return;
  }
  document.querySelector("main").hidden = false;
  byId("fleet").hidden = keys === 1 && streams[0].key === null;
  byId("fleet-note").textContent = streams.length < keys ? `This page holds the first ${streams.length} of ${whole(keys)} keys.` : "";
  byId("key").append(...streams.map((stream) => element("option", {}, stream.key ?? "(no key)")));
  byId("key").onchange = (event) => showStream(streams[event.target.selectedIndex]);
  byId("earlier").onclick = () => timeline.move(-0.5, 1);
  byId("later").onclick = () => timeline.move(0.5, 1);
  byId("wider").onclick = () => timeline.move(0, 3);
  byId("whole").onclick = () => timeline.show(...timeline.extent);
  window.onresize = () => timeline.draw();
  showStream(streams[0]);
}

start(content);
