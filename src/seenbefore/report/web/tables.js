// The tables of anomalies and events, whose rows lead to the timeline.

const EVENTS_AT_ONCE = 100;
const ANOMALY_COLUMNS = [
  { heading: "When" },
  { heading: "Score", className: "number", label: "score" },
  { heading: "Regime" },
  { heading: "What was odd", className: "prose" },
];
const EVENT_COLUMNS = [
  { heading: "When" },
  { heading: "Kind" },
  { heading: "Regime" },
  { heading: "What changed", className: "prose" },
  { heading: "Confirmed after", className: "number", label: "confirmed after" },
];

function linkedRow(detail, columns, item, ...cells) {
  const { clock, mark } = detail.timeline;
  const row = tableRow(columns, [element("button", { className: "plain" }, clock.when(item)), ...cells]);
  row.dataset.mark = markOf(item);
  return Object.assign(row, { className: "linked", ariaCurrent: item === mark, onclick: () => detail.visit(item) });
}

function showAnomalies(detail) {
  const { stream, clock } = detail.timeline;
  const rows = stream.anomalies.map((anomaly) => {
    const cells = [anomaly.score.toFixed(1), chip(stream, anomaly.regime), anomalyWords(stream, clock, anomaly)];
    return linkedRow(detail, ANOMALY_COLUMNS, anomaly, ...cells);
  });
  fillTable("anomalies", ANOMALY_COLUMNS, rows);
  byId("anomalies-note").textContent = rows.length ? "Each at its peak. A score of 4 is one row in 10,000." : "There were none.";
}

function eventRow(detail, event) {
  const { stream, clock } = detail.timeline, kind = element("span", { className: event.important ? "urgent" : "" }, event.kind);
  const delay = "delay" in event ? clock.length(event.delay) : [];
  const row = linkedRow(detail, EVENT_COLUMNS, event, kind, eventRegimes(stream, event), eventWords(stream, event), delay);
  row.classList.add(event.important ? "important" : "routine");
  return row;
}

function eventsNote({ events, eventCount, undoneCount }, kind, matches) {
  const standing = eventCount - undoneCount, isPartial = events.length < standing;
  if (!eventCount) return "There were none.";
  if (!matches) return `No ${kind} events${isPartial ? ` among the ${whole(events.length)} kept` : ""}.`;
  const undone = undoneCount ? ` ${counted(undoneCount, "change")} that a merge undid ${undoneCount === 1 ? "is" : "are"} left out.` : "";
  return `${matches < standing ? `${whole(matches)} of ` : ""}${counted(standing, "event")}, newest first.${undone}`;
}

function showEvents(detail, most = EVENTS_AT_ONCE) {
  const { stream } = detail.timeline, kind = byId("kind").value;
  const events = stream.events.filter((event) => !kind || (kind === "important" ? event.important : event.kind === kind)).reverse();
  fillTable("events", EVENT_COLUMNS, events.slice(0, most).map((event) => eventRow(detail, event)));
  byId("events-note").textContent = eventsNote(stream, kind, events.length);
  byId("kind").hidden = !stream.events.length;
  byId("kind").onchange = () => showEvents(detail);
  byId("more").hidden = events.length <= most;
  byId("more").onclick = () => showEvents(detail, most + 5 * EVENTS_AT_ONCE);
}
