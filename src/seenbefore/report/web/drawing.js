// A view's lanes as SVG.

const SYMBOLS = {
  diamond: "M0-6L6 0L0 6L-6 0Z",
  square: "M-4-4H4V4H-4Z",
  down: "M-5-4H5L0 5Z",
  cross: "M-5-5L5 5M-5 5L5-5",
  ring: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  largeRing: "M-8 0a8 8 0 1 0 16 0a8 8 0 1 0-16 0",
  dot: "M-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0",
};

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// A value's distance from the top of the picture. What lies far outside its lane is brought nearer.
function heightIn({ top, height, range: [low, high] }, value) {
  return MARGIN.t + top + height * clamp((high - value) / (high - low), -100, 100);
}

// A line through the points, which lifts where one is missing.
function pathThrough(timeline, lane, { x, y, isStepped }) {
  return y.map((value, at) => {
    if (!Number.isFinite(value)) return "";
    const [left, top] = [timeline.pixelOf(x[at]), heightIn(lane, value)].map((pixel) => pixel.toFixed(1));
    return !Number.isFinite(y[at - 1]) ? `M${left} ${top}` : isStepped ? `H${left}V${top}` : `L${left} ${top}`;
  }).join("");
}

function drawLane(timeline, lane) {
  const box = { x: MARGIN.l, y: MARGIN.t + lane.top, width: timeline.pixels, height: lane.height };
  const styleOf = ({ name, fill = "none", stroke = "none", width = 1 }) => ({ class: name, fill, stroke, "stroke-width": width });
  const lines = lane.traces.filter((trace) => !trace.symbols).map((trace) => shape("path", { ...styleOf(trace), d: pathThrough(timeline, lane, trace) }));
  const markers = lane.traces.flatMap((trace) => (trace.symbols ?? []).map((symbol, at) => {
    const transform = `translate(${timeline.pixelOf(trace.x[at])} ${heightIn(lane, trace.y[at])})`;
    return shape("path", { ...styleOf(trace), d: SYMBOLS[symbol], transform });
  }));
  // An inner picture cuts its lines off at its edges.
  const clipped = shape("svg", { ...box, viewBox: Object.values(box).join(" ") }, ...lines);
  return [...(lane.title === undefined ? [] : drawValueAxis(timeline, lane)), clipped, ...markers];
}

function drawValueAxis(timeline, lane) {
  return valueTicks(lane.range, lane.height < 100 ? 4 : 6).flatMap(({ place, lines: [text] }) => {
    const y = heightIn(lane, place), squeezed = text.length > 7 ? { textLength: MARGIN.l - 5, lengthAdjust: "spacingAndGlyphs" } : {};
    return [
      shape("path", { class: "grid", d: `M${MARGIN.l} ${y}h${timeline.pixels}` }),
      shape("text", { x: MARGIN.l - 4, y: y + 4, "text-anchor": "end", ...squeezed }, text),
    ];
  });
}

function drawTimeAxis(timeline, bottom) {
  return timeTicks(timeline).flatMap(({ place, lines }) => {
    const x = timeline.pixelOf(place), furthest = (text) => MARGIN.l + timeline.pixels + MARGIN.r - 3.5 * text.length;
    const labels = lines.map((text, at) => shape("text", { x: Math.min(x, furthest(text)), y: bottom + 18 + 14 * at }, text));
    return shape("g", { class: "tick", "text-anchor": "middle" }, shape("path", { d: `M${x} ${bottom}v5` }), ...labels);
  });
}

// Solid in the ribbon, and pale behind the lanes.
function drawShading(timeline, visits, bottom) {
  const spanOf = ({ start, end }) => [start, end].map((place) => timeline.pixelOf(place).toFixed(1));
  return [...Map.groupBy(visits, (visit) => regimeColour(timeline.stream, visit.regime))].flatMap(([fill, own]) =>
    [[MARGIN.t + RIBBON, 1], [bottom, 0.2]].map(([end, opacity]) => {
      const d = own.map(spanOf).map(([left, right]) => `M${left},${MARGIN.t}H${right}V${end}H${left}Z`).join("");
      return shape("path", { class: "shading", fill, opacity, d });
    }));
}

function drawPicture(timeline, lanes, visits, height) {
  const bottom = MARGIN.t + height;
  const parts = [drawShading(timeline, visits, bottom), ...lanes.map((lane) => drawLane(timeline, lane)), drawTimeAxis(timeline, bottom)];
  byId("timeline").replaceChildren(shape("svg", { width: "100%", height: bottom + MARGIN.b }, ...parts.flat()));
}
