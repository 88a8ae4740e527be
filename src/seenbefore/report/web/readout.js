// The values under the pointer or the keyboard's cursor.

class Readout {
  constructor(timeline) {
    this.timeline = timeline;
    this.hide();
  }

  hide() {
    this.place = null;
    byId("cursor").hidden = byId("readout").hidden = true;
  }

  // One bucket along, or about a hundredth of the view if that is more. The view follows.
  step(direction) {
    const { timeline } = this, { series, range } = timeline;
    const start = this.place ?? clamp(timeline.mark?.place ?? (range[0] + range[1]) / 2, ...range);
    const inView = locate(series.edges, range[1]) - locate(series.edges, range[0]);
    const stride = this.place === null ? 0 : inView <= 300 ? 1 : Math.round(inView / 100);
    let at = series.bucketAt(start) + direction * stride;
    // Rows can share a time.
    while (stride && series.edges[at] === start) at += direction;
    const place = series.edges[clamp(at, 0, series.count - 1)];
    if (place < range[0] || place > range[1]) timeline.show(range.map((end) => end + place - (range[0] + range[1]) / 2));
    this.show(place, RIBBON + EVENT_LANE + LANE_TITLE);
  }

  show(place, y) {
    const { timeline } = this, { series } = timeline, gap = series.gapAt(place), at = series.bucketAt(place);
    this.place = gap || series.size > 1 ? place : clamp(series.edges[at], ...timeline.range);
    const lines = gap ? [[bold(`No values for ${gap.length}`)], [`from ${timeline.clock.text(gap.from)}`], [`to ${timeline.clock.text(gap.to)}`]] : this.lines(at);
    const box = byId("readout"), stage = byId("stage"), x = timeline.pixelOf(this.place);
    box.replaceChildren(...lines.map((line) => element("div", {}, ...line)));
    box.hidden = positioned(byId("cursor"), { left: x }).hidden = false;
    const left = x > stage.clientWidth / 2 ? x - box.offsetWidth - 12 : x + 12;
    positioned(box, { left: clamp(left, 0, stage.clientWidth - box.offsetWidth), top: clamp(y + 14, 0, stage.clientHeight - box.offsetHeight) });
  }

  lines(at) {
    const { stream, series, clock, lanes } = this.timeline, first = series.rows[at], last = series.rows[at + 1] - 1;
    const rows = first === last ? `row ${whole(first)}` : `rows ${whole(first)} to ${whole(last)}`;
    const between = (...ends) => [...new Set(ends.map((value) => figure(value, value / 1e4)))].join(" to ");
    const values = lanes.map((channel) => {
      const limits = [series.expectedLow[channel][at], series.expectedHigh[channel][at]];
      const expected = limits.every(Number.isFinite) ? ` expected ${limits.map((limit) => figure(limit, limits[1] - limits[0])).join(" to ")}` : "";
      return [`${stream.channels[channel]} `, bold(between(series.low[channel][at], series.high[channel][at])), note(expected)];
    });
    const score = Number.isNaN(series.anomaly[at]) ? [] : [["anomaly score ", bold(series.anomaly[at].toFixed(1))]];
    const heading = clock.kind === "row" ? [bold(rows)] : [bold(clock.text(series.edges[at])), " ", note(rows)];
    return [heading, [chip(stream, series.regimeAt(this.place))], ...values, ...score];
  }
}
