// Events and anomalies in words, for their tables and for the caption of the chosen one.

const KIND_NAMES = {
  new: "New regime", return: "Return", merge: "Merge", overdue: "Overdue", rescale: "Rescale", gap: "Gap",
  missing: "Channel missing", stuck: "Channel stuck",
};

function anomalyWords(stream, clock, { channel, value, expected, spread, lasted, remarks: more }) {
  const step = Math.min(spread ?? Infinity, Math.abs(value - expected));
  // A channel that had been constant has next to no spread, which would only add digits.
  const isConstant = !(spread > 1e-9 * Math.abs(value - expected));
  const [own, usual] = [value, expected].map((one) => figure(one, isConstant ? value - expected : step));
  const remarks = [...(lasted > 1 ? [`odd for ${clock.length(lasted)}`] : []), ...more];
  return [
    bold(stream.channels[channel]), ` was ${own}, expected ${usual}${isConstant ? "" : `\u00a0±\u00a0${rough(spread)}`} `,
    note(remarks.length ? `(${remarks.join(", ")})` : ""),
  ];
}

function eventRegimes(stream, { kind, previous, regime }) {
  if (regime === null) return [note(kind === "gap" ? "" : "at an earlier scale")];
  const hasMoved = previous !== null && previous !== regime && kind !== "rescale";
  return [...(hasMoved ? [chip(stream, previous), " → "] : []), chip(stream, regime)];
}

function eventWords(stream, { kind, moves, words, seemedNew }) {
  if (kind === "merge") return ["A regime that had seemed new proved to be this one"];
  if (kind === "rescale") return [`The stream is ${words}. Earlier events may not match the shading`];
  const changes = moves.flatMap(([channel, words], at) => [at ? "; " : "", bold(stream.channels[channel]), `: ${words}`]);
  return [...(words ? [words] : changes), ...(seemedNew ? [" ", note("at first taken for a new regime")] : [])];
}

function caption(stream, clock, item) {
  const heading = bold(`${item.kind ? KIND_NAMES[item.kind] : "Anomaly"} at ${clock.when(item)}`);
  if (!item.kind) return [heading, ` · score ${item.score.toFixed(1)} · `, ...anomalyWords(stream, clock, item)];
  return [heading, " · ", ...(item.regime === null ? [] : [...eventRegimes(stream, item), " · "]), ...eventWords(stream, item)];
}
