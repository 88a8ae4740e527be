// The points of one view's lines, bands and markers. A trace with `symbols` is of markers, and a null lifts a line.

const EVENT_MARKERS = {
  new: { symbol: "diamond", sign: "◆", words: "new regime" },
  overdue: { symbol: "square", sign: "■", words: "overdue" },
  gap: { symbol: "down", sign: "▼", words: "gap" },
  missing: { symbol: "plus", sign: "✚", words: "channel missing" },
  stuck: { symbol: "star", sign: "★", words: "channel stuck" },
  rescale: { symbol: "up", sign: "▲", words: "rescale" },
};
const BAND_FILL = `${content.colours.band}40`;

const isMarked = (event) => event.important || event.kind === "rescale";

class Traces {
  constructor(timeline) {
    const { stream, series, clock, range, pixels, mark } = timeline;
    Object.assign(this, { stream, series, range, pixels, mark }, series.stretches(range, pixels));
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
    return !isAlone && to - from < (5 * (this.range[1] - this.range[0])) / this.pixels ? [(from + to) / 2] : [from, to];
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

  rings(anomalies, height) {
    const symbol = (anomaly) => (anomaly === this.mark ? "largeRing" : "ring");
    return this.markers(anomalies, height, symbol, { name: "anomaly", stroke: content.colours.alarm, width: 2 });
  }

  events() {
    const events = this.inView(this.stream.events.filter((event) => isMarked(event) || event === this.mark));
    const symbol = (event) => EVENT_MARKERS[event.kind]?.symbol ?? "ring";
    return { traces: [this.markers(events, () => 0, symbol, { name: "event", fill: content.colours.line })], range: [-1, 1] };
  }

  // Without predictions, a row is expected within two spreads of its regime's mean.
  expected(channel) {
    const { series, stream } = this;
    if (stream.band) return this.outline(series.expectedLow[channel], series.expectedHigh[channel], BAND_FILL);
    const x = [], y = [];
    for (const { regime, start, end } of series.visits(this.range, this.pixels)) {
      const [mean, spread] = series.levels.get(regime)?.map((figures) => figures[channel]) ?? [];
      if (!Number.isFinite(mean + spread)) continue;
      x.push(start, end, end, start, null);
      y.push(mean + 2 * spread, mean + 2 * spread, mean - 2 * spread, mean - 2 * spread, null);
    }
    return { x, y, fill: BAND_FILL };
  }

  channel(channel) {
    const { series } = this, colour = content.colours.line;
    const anomalies = this.inView(this.stream.anomalies.filter((anomaly) => anomaly.channel === channel));
    const chosen = anomalies.filter((anomaly) => anomaly === this.mark);
    const readings = this.isRowByRow
      ? this.rowByRow(series.low[channel], colour)
      : [{ ...this.outline(series.low[channel], series.high[channel], colour), stroke: colour, name: "readings" }];
    const expectation = this.markers(chosen, (anomaly) => anomaly.expected, () => "cross", { name: "expected", stroke: content.colours.band, width: 3 });
    const traces = [{ ...this.expected(channel), name: "band" }, ...readings, this.rings(anomalies, (anomaly) => anomaly.value), expectation];
    // A band can be far wider than the readings, and must not flatten them.
    return { traces, range: padded([...readings[0].y, ...expectation.y]) };
  }

  scores() {
    const outline = this.outline(null, this.series.anomaly, content.colours.alarm);
    const traces = [{ ...outline, stroke: outline.fill, name: "scores" }, this.rings(this.inView(this.stream.anomalies), (anomaly) => anomaly.score)];
    return { traces, range: [0, 1.1 * extreme(Math.max, [4, ...outline.y])] };
  }
}

function padded(values) {
  const low = extreme(Math.min, values), high = extreme(Math.max, values);
  const margin = 0.08 * (high - low) || Math.abs(high) / 10 || 1;
  return Number.isNaN(low) ? [0, 1] : [low - margin, high + margin];
}
