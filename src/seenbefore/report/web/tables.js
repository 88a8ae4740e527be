// The tables of incidents and events, whose rows lead to the timeline.

const EVENTS_AT_ONCE = 100, INCIDENTS_AT_ONCE = 4;
const INCIDENT_COLUMNS = [
  { heading: "When" },
  { heading: "Lasted", className: "number", label: "for" },
  { heading: "Score", className: "number", label: "score" },
  { heading: "At its peak", className: "prose" },
];
const EVENT_COLUMNS = [{ heading: "When" }, { heading: "Kind" }, { heading: "Regime" }, { heading: "What changed", className: "prose" }];

function linkedRow(detail, columns, item, ...cells) {
  const { clock, mark } = detail.timeline;
  const row = tableRow(columns, [element("button", { className: "plain" }, clock.when(item)), ...cells]);
  row.dataset.mark = markOf(item);
  // A click from the keyboard has no detail.
  return Object.assign(row, { className: "linked", ariaCurrent: item === mark, onclick: (event) => detail.visit(item, !event.detail) });
}

// A pattern's heading, its strongest incidents in order of time, and a button for the rest.
function patternRows(detail, incidents) {
  const { stream } = detail.timeline, across = (className, ...children) =>
    element("tr", { className }, element("td", { className: "prose", colSpan: INCIDENT_COLUMNS.length }, ...children));
  const rows = incidents.toSorted((a, b) => a.row - b.row).map((incident) => {
    const row = linkedRow(detail, INCIDENT_COLUMNS, incident, incident.lasted, incident.score?.toFixed(1) ?? [], incidentWords(stream, incident));
    return Object.assign(row, { hidden: incidents.indexOf(incident) >= INCIDENTS_AT_ONCE });
  });
  const hidden = rows.filter((row) => row.hidden), showAll = () => {
    for (const row of [...hidden, more]) row.hidden = row === more;
    hidden[0].querySelector("button").focus();
  };
  const more = across("", element("button", { onclick: showAll }, `Show ${whole(hidden.length)} more`));
  return [across("pattern", bold(incidents[0].title), " ", note(`pattern ${incidents[0].pattern}, ${counted(incidents.length, "time")}`)), ...rows, ...(hidden.length ? [more] : [])];
}

function showIncidents(detail) {
  const { incidents, incidentCount } = detail.timeline.stream, patterns = [...Map.groupBy(incidents, (one) => one.pattern).values()];
  fillTable("incidents", INCIDENT_COLUMNS, patterns.flatMap((own) => patternRows(detail, own)));
  const some = incidents.length < incidentCount ? `${whole(incidents.length)} of ${whole(incidentCount)}, by` : "By";
  byId("incidents-note").textContent = incidentCount ? `${some} pattern, the strongest first. A score of 4 is one row in 10,000.` : "There were none.";
}

function eventRow(detail, event) {
  const { stream } = detail.timeline, kind = element("span", { className: isMarked(event) ? "urgent" : "" }, event.kind);
  const row = linkedRow(detail, EVENT_COLUMNS, event, kind, eventRegimes(stream, event), eventWords(stream, event));
  row.classList.add(isMarked(event) ? "important" : "routine");
  return row;
}

function eventsNote({ events, eventCount }, kind, matches) {
  if (!eventCount) return "There were none.";
  if (!matches) return `No ${kind} events${events.length < eventCount ? ` among the ${whole(events.length)} kept` : ""}.`;
  return `${matches < eventCount ? `${whole(matches)} of ` : ""}${counted(eventCount, "event")}, newest first.`;
}

function showEvents(detail, most = EVENTS_AT_ONCE) {
  const { stream } = detail.timeline, kind = byId("kind").value;
  const events = stream.events.filter((event) => !kind || (kind === "important" ? isMarked(event) : event.kind === kind)).reverse();
  fillTable("events", EVENT_COLUMNS, events.slice(0, most).map((event) => eventRow(detail, event)));
  byId("events-note").textContent = eventsNote(stream, kind, events.length);
  byId("kind").hidden = !stream.events.length;
  byId("kind").onchange = () => showEvents(detail);
  byId("more").hidden = events.length <= most;
  byId("more").onclick = () => showEvents(detail, most + 5 * EVENTS_AT_ONCE);
}
