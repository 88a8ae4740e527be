// What lies over the plot as plain elements: names, boundaries, gaps, incidents and the chosen item's line.

const LETTER = 7.5; // About the widest that a label's letters run, in pixels.

function isDark(colour) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return 0.3 * red + 0.59 * green + 0.11 * blue < 125;
}

const label = (className, style, ...children) => positioned(element("span", { className }, ...children), style);
const fitting = (width, ...texts) => texts.find((text) => text && LETTER * text.length + 2 < width);

function visitLabels(timeline, visits) {
  const { stream } = timeline;
  return visits.flatMap(({ regime, start, end }) => {
    const left = timeline.pixelOf(start), width = timeline.pixelOf(end) - left;
    const text = fitting(width, regimeName(stream, regime), regime >= 0 && `${regime}`);
    const color = isDark(regimeColour(stream, regime)) ? "white" : "black";
    return text ? [label("visit", { left, width, color, top: MARGIN.t }, text)] : [];
  });
}

// Neighbours of one colour would read as one visit, so they get a dark line of full height.
function boundaries(timeline, visits, height) {
  const width = (visit) => timeline.pixelOf(visit.end) - timeline.pixelOf(visit.start);
  return visits.slice(1).flatMap((visit, at) => {
    const before = visits[at], colours = [before, visit].map((one) => regimeColour(timeline.stream, one.regime));
    if (before.end < visit.start || colours[0] !== colours[1] || Math.max(width(before), width(visit)) < 6) return [];
    return [label("boundary", { left: timeline.pixelOf(visit.start), top: MARGIN.t, height })];
  });
}

function gapLabels(timeline, height) {
  const [from, to] = timeline.range;
  return timeline.series.gapsWithin(timeline.range).flatMap((gap) => {
    const left = timeline.pixelOf(Math.max(gap.from, from)), width = timeline.pixelOf(Math.min(gap.to, to)) - left;
    const text = fitting(width - 8, `no values for ${gap.length}`, gap.length, gap.length.replace(/ (.).*/, " $1"));
    return width < 1 ? [] : [label("gap", { left, width, top: MARGIN.t, height }, ...(text ? [element("span", {}, text)] : []))];
  });
}

function incidentSpans(timeline, height) {
  const { range: [from, to], stream, mark } = timeline;
  return stream.incidents.filter(({ place, end }) => end >= from && place <= to).map((incident) => {
    const left = timeline.pixelOf(Math.max(incident.place, from)), width = timeline.pixelOf(Math.min(incident.end, to)) - left;
    const isAlike = mark && !mark.kind && mark.pattern === incident.pattern;
    return label(isAlike ? "incident alike" : "incident", { left, width, top: MARGIN.t + RIBBON, height: height - RIBBON });
  });
}

function markLine(timeline, height) {
  const { mark, range } = timeline;
  if (!mark || mark.place < range[0] || mark.place > range[1]) return [];
  return [label("mark", { left: timeline.pixelOf(mark.place), top: MARGIN.t, height })];
}

function showLegend(timeline, traces) {
  const { stream, clock, range, mark } = timeline, kinds = new Set(stream.events.filter(isMarked).map((event) => event.kind));
  const signs = Object.entries(EVENT_MARKERS).flatMap(([kind, { sign, words }]) => (kinds.has(kind) ? [`${sign} ${words}`] : []));
  if (stream.incidents.length) signs.push("▬ incident", "○ its peak");
  if (mark && !mark.kind && hasPeak(mark)) signs.push("✖ its expected value");
  const band = coloured(element("span", { className: "swatch" }, content.band), BAND_FILL);
  byId("legend").replaceChildren(...signs.map((sign) => element("span", {}, sign)), ...(stream.buckets.isCoarse ? [] : [band]));
  byId("resolution").textContent = [
    `horizontal axis: ${clock.title(range)}`,
    traces.isRowByRow ? "every row is drawn" : `lowest and highest of each ${counted(traces.rowsEach, "row")}`,
    ...(stream.stripes.thinned ? ["earlier shading is sampled"] : []),
    ...(timeline.folds.count ? ["long gaps are folded"] : []),
    ...(stream.gaps.length < stream.gapCount ? [`the longest ${whole(stream.gaps.length)} of ${whole(stream.gapCount)} gaps`] : []),
  ].join(" · ");
}
