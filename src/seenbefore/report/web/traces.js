// What Plotly draws of one view: lines, bands, markers and shading.

const EVENT_MARKERS = {
  new: { symbol: "diamond", sign: "◆", words: "new regime" },
  overdue: { symbol: "square", sign: "■", words: "overdue" },
  gap: { symbol: "triangle-down", sign: "▼", words: "gap" },
  missing: { symbol: "cross", sign: "✚", words: "channel missing" },
  stuck: { symbol: "star", sign: "★", words: "channel stuck" },
  rescale: { symbol: "triangle-up-open", sign: "△", words: "rescale" },
};
const BAND_FILL = `${content.colours.band}40`;

const isMarked = (event) => event.important || event.kind === "rescale";

class Traces {
  constructor(timeline) {
    const { stream, series, clock, range, pixels, mark } = timeline;
    Object.assign(this, { stream, series, range, pixels, mark, x: clock.plotted(range) }, series.stretches(range, pixels));
    // A value holds until the next row, which shows only where the steps are uneven.
    this.shape = clock.step === null ? "hv" : "linear";
  }

  inView(items) {
    return items.filter(({ place }) => place >= this.range[0] && place <= this.range[1]);
  }

  // Where an outline passes a group: at its row, at its middle if it is narrow, or at both its ends.
  corners(first, end, isAlone) {
    const from = this.series.edges[first], to = this.series.endOf(end - 1);
    if (this.isRowByRow && this.shape === "linear") return [from];
    return !isAlone && to - from < (5 * (this.range[1] - this.range[0])) / this.pixels ? [(from + to) / 2] : [from, to];
  }

  // One outline for each unbroken stretch: along the highs, and back along the lows.
  outline(lows, highs, fillcolor, width) {
    const x = [], y = [];
    let upper = [], lower = [];
    const close = () => {
      if (upper.length) for (const [place, value] of [...upper, ...lower.reverse(), [null, null]]) x.push(place), y.push(value);
      upper = [], lower = [];
    };
    for (const groups of this.stretches) {
      for (const [first, end] of groups) {
        const high = extreme(Math.max, highs.subarray(first, end)), low = lows ? extreme(Math.min, lows.subarray(first, end)) : 0;
        if (Number.isNaN(high)) close();
        else for (const place of this.corners(first, end, groups.length === 1)) {
          upper.push([this.x(place), high]);
          lower.push([upper.at(-1)[0], low]);
        }
      }
      close();
    }
    return { x, y, mode: "lines", fill: "toself", fillcolor, line: { color: fillcolor, width } };
  }

  // A value between two missing ones has no line, so it gets a dot.
  rowByRow(values, color) {
    const rows = this.stretches.flatMap((groups) => [...groups.map(([at]) => at), null]);
    const x = rows.map((at) => (at === null ? null : this.x(this.series.edges[at]))), y = rows.map((at) => values[at] ?? null);
    const isAlone = (_, at) => Number.isFinite(y[at]) && !Number.isFinite(y[at - 1]) && !Number.isFinite(y[at + 1]);
    const dots = { x: x.filter(isAlone), y: y.filter(isAlone), mode: "markers", marker: { color, size: 4 } };
    return [{ x, y, mode: "lines", line: { color, width: 1, shape: this.shape }, name: "readings" }, dots];
  }

  markers(items, height, marker, more = {}) {
    return { x: items.map((item) => this.x(item.place)), y: items.map(height), mode: "markers", cliponaxis: false, marker, ...more };
  }

  rings(anomalies, height) {
    const size = anomalies.map((anomaly) => (anomaly === this.mark ? 15 : 8));
    return this.markers(anomalies, height, { symbol: "circle-open", size, color: content.colours.alarm, line: { width: 2 }, opacity: 1 });
  }

  events() {
    const events = this.inView(this.stream.events.filter((event) => isMarked(event) || event === this.mark));
    const symbol = events.map((event) => EVENT_MARKERS[event.kind]?.symbol ?? "circle");
    return { traces: [this.markers(events, () => 0, { symbol, size: 9, color: content.colours.line })], range: [-1, 1] };
  }

  // Without predictions, a row is expected within two spreads of its regime's mean.
  expected(channel) {
    const { series, stream } = this;
    if (stream.band) return this.outline(series.expectedLow[channel], series.expectedHigh[channel], BAND_FILL, 0);
    const x = [], y = [];
    for (const { regime, start, end } of series.visits(this.range, this.pixels)) {
      const [mean, spread] = series.levels.get(regime)?.map((figures) => figures[channel]) ?? [];
      if (!Number.isFinite(mean + spread)) continue;
      x.push(this.x(start), this.x(end), this.x(end), this.x(start), null);
      y.push(mean + 2 * spread, mean + 2 * spread, mean - 2 * spread, mean - 2 * spread, null);
    }
    return { x, y, mode: "lines", fill: "toself", fillcolor: BAND_FILL, line: { width: 0 } };
  }

  channel(channel) {
    const { series } = this, colour = content.colours.line;
    const anomalies = this.inView(this.stream.anomalies.filter((anomaly) => anomaly.channel === channel));
    const chosen = anomalies.filter((anomaly) => anomaly === this.mark);
    const readings = this.isRowByRow
      ? this.rowByRow(series.low[channel], colour)
      : [{ ...this.outline(series.low[channel], series.high[channel], colour, 1), name: "readings" }];
    const expectation = this.markers(chosen, (anomaly) => anomaly.expected, { symbol: "x", size: 10, color: content.colours.band, line: { color: "white", width: 1 } });
    const traces = [{ ...this.expected(channel), name: "band" }, ...readings, this.rings(anomalies, (anomaly) => anomaly.value), { ...expectation, name: "expected" }];
    // A band can be far wider than the readings, and must not flatten them.
    return { traces, range: padded([...readings[0].y, ...expectation.y]) };
  }

  scores() {
    const outline = this.outline(null, this.series.anomaly, content.colours.alarm, 1);
    const traces = [{ ...outline, name: "scores" }, this.rings(this.inView(this.stream.anomalies), (anomaly) => anomaly.score)];
    return { traces, range: [0, 1.1 * extreme(Math.max, [this.stream.notable.level, ...outline.y])] };
  }
}

function padded(values) {
  const low = extreme(Math.min, values), high = extreme(Math.max, values);
  const margin = 0.08 * (high - low) || Math.abs(high) / 10 || 1;
  return Number.isNaN(low) ? [0, 1] : [low - margin, high + margin];
}

// `ribbon` is the height from which the colours are solid.
function shading(stream, visits, [from, to], ribbon) {
  const share = (place) => ((place - from) / (to - from)).toFixed(5);
  return [...Map.groupBy(visits, (visit) => regimeColour(stream, visit.regime))].flatMap(([fillcolor, own]) =>
    [[0, ribbon, 0.2], [ribbon, 1, 1]].map(([bottom, top, opacity]) => ({
      type: "path", xref: "paper", yref: "paper", layer: "below", line: { width: 0 }, fillcolor, opacity,
      path: own.map(({ start, end }) => `M${share(start)},${bottom}H${share(end)}V${top}H${share(start)}Z`).join(""),
    })));
}
