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

  // The length of the axis that one pixel covers, outside the folds.
  get pixel() {
    return this.folds.length / this.drawnPixels;
  }

  get isZoomed() {
    return this.range[0] > this.extent[0] || this.range[1] < this.extent[1];
  }

  pixelOf(place) {
    return MARGIN.l + this.folds.shareOf(place) * this.drawnPixels;
  }

  placeOf(pixel) {
    return this.folds.placeOf(clamp((pixel - MARGIN.l) / this.drawnPixels, 0, 1));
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

  show(range, isStep = false) {
    this.range = this.fitted(range);
    this.draw();
    this.onMove(isStep);
  }

  pan(share) {
    this.show(this.range.map((place) => place + share * (this.range[1] - this.range[0])));
  }

  zoom(factor, centre = null) {
    const [from, to] = this.range, marked = this.mark?.peak ?? this.mark?.place;
    centre ??= marked >= from && marked <= to ? marked : this.folds.placeOf(0.5);
    this.show(this.range.map((place) => centre + factor * (place - centre)));
  }

  // Enough on each side to compare, but not across a gap, whose length could dwarf the rows.
  around({ kind, place, end: last = place }) {
    const { edges, count, gaps } = this.series, at = locate(edges, place);
    const gap = kind === "gap" && gaps.find((one) => one.to > place);
    if (gap) return this.fitted([gap.from - (gap.to - gap.from) / 2, gap.to + (gap.to - gap.from) / 2]);
    const beyond = locate(edges, last), reach = Math.max(Math.min(BUCKETS_AROUND, Math.ceil(count / 8)), 2 * (beyond - at));
    const from = edges[Math.max(0, at - reach)], to = edges[Math.min(count, beyond + reach)], margin = (a, b) => (b - a) / 20;
    const start = Math.max(from, gaps.findLast((one) => one.to <= place)?.to ?? from);
    const end = Math.min(to, gaps.find((one) => one.from >= last)?.from ?? to);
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
    Object.assign(this, { folds: new Folds(this.series, this.range), drawnPixels: this.pixels });
    const traces = new Traces(this), lanes = this.layLanes(traces), height = lanes.at(-1).top + lanes.at(-1).height;
    const visits = this.series.visits(this.range, this.pixel).filter(({ regime }) => this.regime === null || regime === this.regime);
    const titles = lanes.slice(1).map(({ title, top }) => label("lane", { left: MARGIN.l, top: MARGIN.t + top - 19, maxWidth: this.pixels }, title));
    const lines = [boundaries(this, visits, height), gapLabels(this, height), incidentSpans(this, height), markLine(this, height)];
    byId("labels").replaceChildren(...lines.flat(), ...visitLabels(this, visits), ...titles);
    showLegend(this, traces);
    this.drawnLanes = lanes;
    drawPicture(this, lanes, visits, height);
  }

  // The marked event or incident that is drawn within `reach` pixels of a point.
  itemAt(x, y, reach) {
    const lanes = this.drawnLanes, points = this.stream.events.filter(isMarked).map((event) => [event, heightIn(lanes[0], 0)]);
    for (const incident of this.stream.incidents) {
      const own = lanes.find((lane) => lane.channel === incident.channel);
      points.push([incident, heightIn(lanes[0], 0), clamp(this.placeOf(x), incident.place, incident.end)]);
      if (own && hasPeak(incident)) points.push([incident, heightIn(own, incident.value), incident.peak]);
    }
    const distance = ([item, height, place = item.place]) => Math.hypot(this.pixelOf(place) - x, height - y);
    return points.filter((point) => distance(point) <= reach).sort((a, b) => distance(a) - distance(b))[0]?.[0];
  }
}
