// The zoomable timeline: its view, and the layout of its lanes. Each view is drawn afresh from the buckets.

const MARGIN = { l: 52, r: 12, t: 4, b: 44 };
const RIBBON = 18, EVENT_LANE = 14, LANE_TITLE = 20, SCORE_LANE = 56, BESIDE_LANES = 300;
const FEWEST_BUCKETS = 4, BUCKETS_AROUND = 100;

class Timeline {
  constructor(stream, onMove) {
    Object.assign(this, { stream, onMove, series: new Series(stream), lanes: stream.lanes, regime: null, mark: null });
    this.range = this.extent = this.series.extent;
    this.clock = new Clock(stream.axis, this.extent);
    // Read once, as a phone's changes while it scrolls.
    this.windowHeight = innerHeight - BESIDE_LANES;
  }

  get pixels() {
    return Math.max(100, byId("stage").clientWidth - MARGIN.l - MARGIN.r);
  }

  get isZoomed() {
    return this.range[0] > this.extent[0] || this.range[1] < this.extent[1];
  }

  pixelOf(place) {
    return MARGIN.l + ((place - this.range[0]) / (this.range[1] - this.range[0])) * this.pixels;
  }

  placeOf(pixel) {
    return this.range[0] + clamp((pixel - MARGIN.l) / this.pixels, 0, 1) * (this.range[1] - this.range[0]);
  }

  // The nearest view that lies within the stream, and is not finer than its buckets or a date's milliseconds.
  fitted([from, to]) {
    const [first, last] = this.extent, { edges, count } = this.series, at = locate(edges, (from + to) / 2);
    const bucket = Math.min(this.series.endOf(at) - edges[at] || Infinity, (last - first) / count);
    const length = Math.max(to - from, FEWEST_BUCKETS * bucket, this.clock.kind === "date" ? 0.01 : 0);
    if (length >= (1 - 1e-9) * (last - first)) return this.extent;
    const start = clamp(from - (length - (to - from)) / 2, first, last - length);
    return [start, length === to - from && start === from ? to : start + length];
  }

  show(range) {
    this.range = this.fitted(range);
    this.draw();
    this.onMove();
  }

  pan(share) {
    this.show(this.range.map((place) => place + share * (this.range[1] - this.range[0])));
  }

  zoom(factor, centre = null) {
    const [from, to] = this.range, marked = this.mark?.place;
    centre ??= marked >= from && marked <= to ? marked : (from + to) / 2;
    this.show(this.range.map((place) => centre + factor * (place - centre)));
  }

  // Enough on each side to compare, but not across a gap, whose length could dwarf the rows.
  around({ kind, place, delay = 0 }) {
    const { edges, count, size, gaps } = this.series, at = locate(edges, place);
    const gap = kind === "gap" && gaps.find((one) => one.to > place);
    if (gap) return this.fitted([gap.from - (gap.to - gap.from) / 2, gap.to + (gap.to - gap.from) / 2]);
    const reach = Math.max(BUCKETS_AROUND, Math.ceil((3 * delay) / size));
    const from = edges[Math.max(0, at - reach)], to = edges[Math.min(count, at + reach)], margin = (a, b) => (b - a) / 20;
    const start = Math.max(from, gaps.findLast((one) => one.to <= place)?.to ?? from);
    const end = Math.min(to, gaps.find((one) => one.from >= place)?.from ?? to);
    return this.fitted([start - margin(start, end), end + margin(start, end)]);
  }

  // Each lane's title, height, traces and range. All fit the window if they can, so a click's result is seen whole.
  layLanes(traces) {
    const count = this.lanes.length, fits = this.windowHeight / count - LANE_TITLE;
    const height = Math.max(40, Math.min(fits, clamp(360 / count, 70, 260)));
    let top = RIBBON;
    return [
      { height: EVENT_LANE, ...traces.events() },
      ...this.lanes.map((channel) => ({ channel, title: this.stream.channels[channel], height, ...traces.channel(channel) })),
      { title: "anomaly score", height: SCORE_LANE, ...traces.scores() },
    ].map((lane) => {
      top += (lane.title === undefined ? 0 : LANE_TITLE) + lane.height;
      return { ...lane, top: top - lane.height };
    });
  }

  draw() {
    const traces = new Traces(this), lanes = this.layLanes(traces), height = lanes.at(-1).top + lanes.at(-1).height;
    const visits = this.series.visits(this.range, this.pixels).filter(({ regime }) => this.regime === null || regime === this.regime);
    const titles = lanes.slice(1).map(({ title, top }) => label("lane", { left: MARGIN.l, top: MARGIN.t + top - 19, maxWidth: this.pixels }, title));
    const lines = [boundaries(this, visits, height), gapLabels(this, height), markLine(this, height)];
    byId("labels").replaceChildren(...lines.flat(), ...visitLabels(this, visits), ...titles);
    showLegend(this, traces);
    Object.assign(this, { drawnLanes: lanes, drawnPixels: this.pixels });
    drawPicture(this, lanes, visits, height);
  }

  // The marked event or anomaly that is drawn within `reach` pixels of a point.
  itemAt(x, y, reach) {
    const lanes = this.drawnLanes, points = this.stream.events.filter(isMarked).map((event) => [event, heightIn(lanes[0], 0)]);
    for (const anomaly of this.stream.anomalies) {
      const own = lanes.find((lane) => lane.channel === anomaly.channel);
      points.push([anomaly, heightIn(lanes.at(-1), anomaly.score)], ...(own ? [[anomaly, heightIn(own, anomaly.value)]] : []));
    }
    const distance = ([item, height]) => Math.hypot(this.pixelOf(item.place) - x, height - y);
    return points.filter((point) => distance(point) <= reach).sort((a, b) => distance(a) - distance(b))[0]?.[0];
  }
}
