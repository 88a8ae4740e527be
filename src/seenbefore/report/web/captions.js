// Events and incidents in words, for their tables and for the caption of the chosen one.

const KIND_NAMES = { new: "New regime", return: "Return", overdue: "Overdue", gap: "Gap" };
const EARLIER_AT_ONCE = 2;

const movesOf = (stream, { previous, regime }) => stream.differences[`${previous} ${regime}`] ?? [];

function incidentWords(stream, { channel, words, remarks }) {
  return [bold(stream.channels[channel]), words, ...(remarks.length ? [" ", note(`(${remarks.join(", ")})`)] : [])];
}

function eventRegimes(stream, { previous, regime }) {
  return [...(previous === null ? [] : [chip(stream, previous), " → "]), chip(stream, regime)];
}

function eventWords(stream, event) {
  const changes = movesOf(stream, event).flatMap(([channel, words], at) => [at ? "; " : "", bold(stream.channels[channel]), `: ${words}`]);
  return event.words ? [event.words] : changes;
}

// The same pattern's nearest incidents, each a click away.
function occurrences(detail, incident) {
  const { stream, clock } = detail.timeline;
  const alike = stream.incidents.filter((one) => one.pattern === incident.pattern).sort((a, b) => a.row - b.row);
  const at = alike.indexOf(incident);
  const links = (title, some) => some.length
    ? [` · ${title}`, ...some.flatMap((one) => [" ", element("button", { className: "occurrence", onclick: () => detail.visit(one) }, clock.when(one))])]
    : [];
  return [...links("Earlier:", alike.slice(Math.max(0, at - EARLIER_AT_ONCE), at)), ...links("Later:", alike.slice(at + 1, at + 2))];
}

function caption(detail, item) {
  const { stream, clock } = detail.timeline, heading = bold(`${item.kind ? KIND_NAMES[item.kind] : "Incident"} at ${clock.when(item)}`);
  if (!item.kind) return [heading, ` for ${item.lasted} · `, ...incidentWords(stream, item), ...occurrences(detail, item)];
  const words = eventWords(stream, item);
  return [heading, " · ", ...eventRegimes(stream, item), ...(words.length ? [" · ", ...words] : [])];
}
