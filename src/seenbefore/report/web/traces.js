// The points of one view's lines, bands and markers. A trace with `symbols` is of markers, and a null lifts a line.

const EVENT_MARKERS = {
  new: { symbol: "diamond", sign: "◆", words: "new regime" },
  overdue: { symbol: "square", sign: "■", words: "overdue" },
  gap: { symbol: "down", sign: "▼", words: "gap" },
};
const BAND_FILL = `${content.colours.band}40`;
const SCORE_RANGES = [4, 12]; // A far higher score would flatten the rest.

const isMarked = (event) => event.kind !== "return";
const hasPeak = (incident) => incident.score !== null && incident.peak !== null;

class Traces {
  constructor(timeline) {
    const { stream, series, clock, range, pixels, pixel, mark } = timeline;
    Object.assign(this, { stream, series, range, pixel, mark }, series.stretches(range, pixels, pixel));
    // A value holds until the next row, which shows only where the steps are uneven.
    this.isStepped = clock.step === null;
  }

  inView(items) {
    return items.filter(({ place }) => place >= this.range[0] && place <= this.range[1]);
  }

  // Where an outline passes a group: at its row, at its middle if it is narrow, or at both its ends.
  corners(first, end, isAlone) {
    const from = this.series.edges[first], to = this.series.endOf(end - 1);
    if (this.isRowByRow && !this.isStepped) return [from];
    return !isAlone && to - from < 5 * this.pixel ? [(from + to) / 2] : [from, to];
  }

  // One outline for each unbroken stretch: along the highs, and back along the lows.
  outline(lows, highs, fill) {
    const x = [], y = [];
    let upper = [], lower = [];
    const close = () => {
      if (upper.length) for (const [place, value] of [...upper, ...lower.reverse(), upper[0], [null, null]]) x.push(place), y.push(value);
      upper = [], lower = [];
    };
    for (const groups of this.stretches) {
      for (const [first, end] of groups) {
        const high = extreme(Math.max, highs.subarray(first, end)), low = lows ? extreme(Math.min, lows.subarray(first, end)) : 0;
        if (Number.isNaN(high)) close();
        else for (const place of this.corners(first, end, groups.length === 1)) {
          upper.push([place, high]);
          lower.push([place, low]);
        }
      }
      close();
    }
    return { x, y, fill };
  }

  // A value between two missing ones has no line, so it gets a dot.
  rowByRow(values, colour) {
    const rows = this.stretches.flatMap((groups) => [...groups.map(([at]) => at), null]);
    const x = rows.map((at) => (at === null ? null : this.series.edges[at])), y = rows.map((at) => values[at] ?? null);
    const alone = rows.filter((_, at) => Number.isFinite(y[at]) && !Number.isFinite(y[at - 1]) && !Number.isFinite(y[at + 1]));
    const points = this.inView(alone.map((at) => ({ place: this.series.edges[at], value: values[at] })));
    const dots = this.markers(points, (point) => point.value, () => "dot", { name: "dot", fill: colour });
    return [{ x, y, stroke: colour, isStepped: this.isStepped, name: "readings" }, dots];
  }

  markers(items, height, symbol, style) {
    return { x: items.map((item) => item.place), y: items.map(height), symbols: items.map(symbol), ...style };
  }

  events() {
    const events = this.inView(this.stream.events.filter((event) => isMarked(event) || event === this.mark));
    const symbol = (event) => EVENT_MARKERS[event.kind]?.symbol ?? "ring";
    return { traces: [this.markers(events, () => 0, symbol, { name: "event", fill: content.colours.line })], range: [-1, 1] };
  }

  channel(channel) {
    const { series } = this, colour = content.colours.line;
    const peaks = this.stream.incidents.filter((one) => one.channel === channel && hasPeak(one));
    const points = this.inView(peaks.map((one) => ({ ...one, place: one.peak, isChosen: one === this.mark })));
    const readings = this.isRowByRow
      ? this.rowByRow(series.low[channel], colour)
      : [{ ...this.outline(series.low[channel], series.high[channel], colour), stroke: colour, name: "readings" }];
    const ring = (point) => (point.isChosen ? "largeRing" : "ring"), chosen = points.filter((point) => point.isChosen);
    const rings = this.markers(points, (point) => point.value, ring, { name: "peak", stroke: content.colours.alarm, width: 2 });
    const expectation = this.markers(chosen, (point) => point.expected, () => "cross", { name: "expected", stroke: content.colours.band, width: 3 });
    const band = { ...this.outline(series.expectedLow[channel], series.expectedHigh[channel], BAND_FILL), name: "band" };
    // A band can be far wider than the readings, and must not flatten them.
    return { traces: [band, ...readings, rings, expectation], range: padded([...readings[0].y, ...expectation.y]) };
  }

  scores() {
    const outline = this.outline(null, this.series.anomaly, content.colours.alarm);
    const highest = clamp(extreme(Math.max, outline.y) || 0, ...SCORE_RANGES);
    return { traces: [{ ...outline, stroke: outline.fill, name: "scores" }], range: [0, 1.1 * highest] };
  }
}

function padded(values) {
  const low = extreme(Math.min, values), high = extreme(Math.max, values);
  const margin = 0.08 * (high - low) || Math.abs(high) / 10 || 1;
  return Number.isNaN(low) ? [0, 1] : [low - margin, high + margin];
}
