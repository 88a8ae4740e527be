// The zoomable timeline. Each view is drawn afresh from the buckets, at about one point for two pixels.

const MARGIN = { l: 64, r: 12, t: 4, b: 44 };
const RIBBON = 18, LANE_TITLE = 22, ANOMALY_LANE = 64;
const EVENT_SYMBOLS = { new: "diamond", overdue: "square-open", rescale: "triangle-up-open" };

function unpack(text) {
  const characters = atob(text), bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return new Float64Array(bytes.buffer);
}

// The interval between sorted `edges` that holds `place`, or the nearest.
function locate(edges, place) {
  let low = 0, high = edges.length - 2;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (edges[middle] <= place) low = middle;
    else high = middle - 1;
  }
  return low;
}

function extreme(pick, numbers) {
  const present = numbers.filter((number) => !Number.isNaN(number));
  return present.length ? pick(...present) : NaN;
}

function isDark(colour) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return 0.3 * red + 0.59 * green + 0.11 * blue < 125;
}

class Timeline {
  constructor(stream) {
    const { buckets, stripes, channels } = stream;
    const byChannel = (numbers) => {
      const length = numbers.length / channels.length;
      return channels.map((_, at) => numbers.subarray(at * length, (at + 1) * length));
    };
    this.stream = stream;
    this.plot = byId("timeline");
    this.edges = unpack(buckets.edges);
    this.low = byChannel(unpack(buckets.low));
    this.high = byChannel(unpack(buckets.high));
    this.anomaly = unpack(buckets.anomaly);
    this.stripeEdges = unpack(stripes.edges);
    this.lanes = stream.lanes;
    this.chosen = null;
    this.extent = this.range = [this.edges[0], this.edges.at(-1)];
  }

  async open() {
    Plotly.purge(this.plot);
    await this.draw();
    this.plot.on("plotly_relayout", () => {
      const isDate = this.stream.axis.kind === "date";
      const read = (end) => (isDate ? Timeline.readDate(end) : end);
      this.show(...this.plot.layout.xaxis.range.map(read));
    });
    this.plot.ondblclick = () => this.show(...this.extent);
    this.plot.onmousemove = (event) => this.readOut(event.clientX - this.plot.getBoundingClientRect().left);
  }

  // Plotly takes numbers on a date axis as the reader's local time, and text as it stands.
  static readDate(text) {
    const [day, clock = "00:00"] = text.split(/[ T]/);
    return Date.parse(`${day}T${clock.length === 2 ? `${clock}:00` : clock}Z`);
  }

  x(place) {
    return this.stream.axis.kind === "date" ? new Date(place).toISOString().slice(0, -1).replace("T", " ") : place;
  }

  get pixels() {
    return Math.max(100, this.plot.clientWidth - MARGIN.l - MARGIN.r);
  }

  show(from, to) {
    const [first, last] = this.extent, length = Math.min(to - from, last - first);
    const start = Math.max(first, Math.min(from, last - length));
    if (length > 0) this.range = [start, start + length];
    return this.draw();
  }

  move(shift, scale) {
    const [from, to] = this.range, middle = (from + to) / 2 + shift * (to - from);
    this.show(middle - (scale * (to - from)) / 2, middle + (scale * (to - from)) / 2);
  }

  visit(place) {
    const at = locate(this.edges, place), last = this.edges.length - 1;
    this.show(this.edges[Math.max(0, at - 100)], this.edges[Math.min(last, at + 100)]);
    byId("timeline-panel").scrollIntoView({ block: "nearest" });
  }

  // The buckets in view, as [first, end) groups.
  groups() {
    const first = locate(this.edges, this.range[0]);
    const end = Math.min(locate(this.edges, this.range[1]) + 2, this.edges.length - 1);
    const fitsRowByRow = this.stream.buckets.size === 1 && end - first <= 2 * this.pixels;
    const size = fitsRowByRow ? 1 : Math.ceil((2 * (end - first)) / this.pixels), spans = [];
    for (let at = first; at < end; at += size) spans.push([at, Math.min(at + size, end)]);
    return { spans, rows: size * this.stream.buckets.size };
  }

  // One outline for each unbroken stretch: along the highs, and back along the lows.
  band(spans, lows, highs) {
    const x = [], y = [], isNarrow = spans.length > this.pixels / 5;
    let upper = [], lower = [];
    const close = () => {
      for (const [place, value] of [...upper, ...lower.reverse(), [null, null]]) x.push(place), y.push(value);
      upper = [], lower = [];
    };
    for (const [first, end] of spans) {
      const high = extreme(Math.max, highs.subarray(first, end));
      const low = lows ? extreme(Math.min, lows.subarray(first, end)) : 0;
      if (!Number.isNaN(high)) {
        const from = this.edges[first], to = this.edges[end];
        for (const place of isNarrow ? [(from + to) / 2] : [from, to]) {
          upper.push([this.x(place), high]);
          lower.push([upper.at(-1)[0], low]);
        }
      } else if (upper.length) close();
    }
    close();
    return { x, y, mode: "lines", fill: "toself" };
  }

  // A value between two missing ones has no line, so it gets a dot.
  rowByRow(spans, values, color) {
    const x = spans.map(([at]) => this.x(this.edges[at])), y = spans.map(([at]) => values[at]);
    const isAlone = (_, at) => !Number.isFinite(y[at - 1]) && !Number.isFinite(y[at + 1]);
    const dots = { x: x.filter(isAlone), y: y.filter(isAlone), mode: "markers", marker: { color, size: 3 } };
    return [{ x, y, mode: "lines", line: { color, width: 1 } }, dots];
  }

  traces({ spans, rows }) {
    const { colours, anomalies, events } = this.stream;
    const inView = ({ place }) => place >= this.range[0] && place <= this.range[1];
    const filled = (color, ...data) => ({ ...this.band(spans, ...data), fillcolor: color, line: { color, width: 1 } });
    const markers = (items, height, marker) => (
      { x: items.map((item) => this.x(item.place)), y: items.map(height), mode: "markers", cliponaxis: false, marker }
    );
    const ring = { symbol: "circle-open", size: 9, color: colours.alarm, line: { width: 2 } };
    const peaks = anomalies.filter(inView);
    const marked = events.filter((event) => event.kind in EVENT_SYMBOLS && inView(event));
    const symbol = marked.map((event) => EVENT_SYMBOLS[event.kind]);
    const lanes = [
      [markers(marked, () => 0, { symbol, size: 8, color: colours.line })],
      ...this.lanes.map((channel) => [
        ...(rows === 1
          ? this.rowByRow(spans, this.low[channel], colours.line)
          : [filled(colours.line, this.low[channel], this.high[channel])]),
        markers(peaks.filter((peak) => peak.furthest?.[0] === channel), (peak) => peak.furthest[1], ring),
      ]),
      [filled(colours.alarm, null, this.anomaly), markers(peaks, (peak) => peak.score, ring)],
    ];
    return lanes.flatMap((traces, at) => traces.map((trace) => ({ ...trace, yaxis: `y${at ? at + 1 : ""}` })));
  }

  // The visits in view. Where several share a pixel, one stands for them.
  visits() {
    const [from, to] = this.range, edges = this.stripeEdges, pixel = (to - from) / this.pixels, found = [];
    for (let start = from; start < to; ) {
      const at = locate(edges, start), regime = this.stream.stripes.regimes[at];
      const end = Math.min(to, Math.max(edges[at + 1], start + pixel));
      if (end <= start) break;
      if (found.at(-1)?.regime === regime) found.at(-1).end = end;
      else found.push({ regime, start, end });
      start = end;
    }
    return found;
  }

  shading(visits, ribbon) {
    const share = (place) => (place - this.range[0]) / (this.range[1] - this.range[0]);
    const isLit = (visit) => this.chosen === null || visit.regime === this.chosen;
    const byColour = Map.groupBy(visits.filter(isLit), (visit) => regimeColour(this.stream, visit.regime));
    return [...byColour].flatMap(([fillcolor, own]) =>
      [[0, ribbon, 0.25], [ribbon, 1, 1]].map(([bottom, top, opacity]) => ({
        type: "path", xref: "paper", yref: "paper", layer: "below", line: { width: 0 }, fillcolor, opacity,
        path: own.map(({ start, end }) => `M${share(start)},${bottom}H${share(end)}V${top}H${share(start)}Z`).join(""),
      })));
  }

  label(className, text, style) {
    const made = element("span", { className }, text);
    for (const [name, value] of Object.entries(style)) made.style[name] = typeof value === "number" ? `${value}px` : value;
    return made;
  }

  visitLabels(visits) {
    const scale = this.pixels / (this.range[1] - this.range[0]);
    return visits.flatMap(({ regime, start, end }) => {
      const width = (end - start) * scale, left = MARGIN.l + (start - this.range[0]) * scale;
      const text = [regimeName(this.stream, regime), `${regime}`].find((text) => 7.5 * text.length + 2 < width);
      const color = isDark(regimeColour(this.stream, regime)) ? "white" : "black";
      const isLit = this.chosen === null || regime === this.chosen;
      return text && isLit ? [this.label("visit", text, { left, width, color, top: MARGIN.t, maxWidth: "none" })] : [];
    });
  }

  draw() {
    const { axis, channels } = this.stream, groups = this.groups(), visits = this.visits();
    const laneHeight = Math.max(60, Math.min(240, 330 / this.lanes.length));
    const lanes = [...this.lanes.map((at) => [channels[at], laneHeight]), ["anomaly score", ANOMALY_LANE]];
    const height = lanes.reduce((sum, [, lane]) => sum + LANE_TITLE + lane, RIBBON + 12);
    const domain = (top, length) => [Math.max(0, 1 - (top + length) / height), 1 - top / height];
    const layout = {
      width: this.plot.clientWidth, height: height + MARGIN.t + MARGIN.b, margin: { ...MARGIN, autoexpand: false },
      showlegend: false, hovermode: false, plot_bgcolor: "rgba(0,0,0,0)",
      font: { family: "system-ui, sans-serif", size: 11, color: "#5c6773" },
      shapes: this.shading(visits, 1 - RIBBON / height),
      xaxis: {
        type: axis.kind === "date" ? "date" : "linear", range: this.range.map((place) => this.x(place)),
        anchor: `y${lanes.length + 1}`, showgrid: false, zeroline: false, ticks: "outside",
        exponentformat: "none", separatethousands: true,
      },
      yaxis: { domain: domain(RIBBON, 12), range: [-1, 1], visible: false, fixedrange: true },
    };
    const labels = this.visitLabels(visits);
    let top = RIBBON + 12;
    lanes.forEach(([title, length], at) => {
      labels.push(this.label("lane", title, { left: MARGIN.l, top: MARGIN.t + top + 2 }));
      layout[`yaxis${at + 2}`] = {
        domain: domain(top + LANE_TITLE, length), type: "linear", fixedrange: true, zeroline: false,
        nticks: 4, gridcolor: "rgba(0,0,0,0.08)", exponentformat: "SI",
      };
      top += LANE_TITLE + length;
    });
    byId("labels").replaceChildren(...labels);
    const detail = groups.rows === 1 ? "every row is drawn" : `lowest and highest of each ${whole(groups.rows)} rows`;
    const sampled = this.stream.stripes.thinned ? " · shading is sampled" : "";
    byId("resolution").textContent = `◆ new regime · □ overdue · △ rescale · ○ anomaly · horizontal axis: ${axis.title} · ${detail}${sampled}`;
    const config = { displayModeBar: false, doubleClick: false, showTips: false, showAxisRangeEntryBoxes: false };
    return Plotly.react(this.plot, this.traces(groups), layout, config);
  }

  readOut(pixel) {
    const { stream, range } = this, place = range[0] + ((pixel - MARGIN.l) / this.pixels) * (range[1] - range[0]);
    const at = locate(this.edges, place), row = stream.start + at * stream.buckets.size;
    const values = this.lanes.map((channel) => {
      const ends = new Set([this.low[channel][at], this.high[channel][at]]);
      return `${stream.channels[channel]} ${[...ends].map((value) => figure(value, value / 1e4)).join(" to ")}`;
    });
    const when = stream.axis.kind === "row" ? [] : [`${this.x(this.edges[at])}`.replace(/\.000$/, "")];
    const regime = regimeName(stream, stream.stripes.regimes[locate(this.stripeEdges, place)]);
    byId("readout").textContent = [...when, `row ${whole(row)}`, regime, ...values].join(" · ");
  }
}
