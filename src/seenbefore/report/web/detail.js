// One stream's view, and what is chosen in it.

// An item's name in the address.
const markOf = (item) => [item.kind ?? "anomaly", item.row, item.channel ?? []].flat().join("-");

class Detail {
  constructor(stream) {
    this.stream = stream;
    this.timeline = new Timeline(stream, () => {
      this.readout.hide();
      history.replaceState(null, "", this.address());
    });
    this.readout = new Readout(this.timeline);
    // In a long list of returns, the events that matter would be lost.
    byId("kind").value = stream.events.length > EVENTS_AT_ONCE && stream.events.some((event) => event.important) ? "important" : "";
    this.showHeader();
    showFollows(stream);
    for (const part of [showCards, showAnomalies, showEvents, listenToPointer, listenToKeys, listenToButtons]) part(this);
  }

  showHeader() {
    const { stream, clock } = this.timeline, least = stream.pruned ? "over " : "";
    const isTimed = clock.kind !== "row" || stream.ends.every((end) => end.label);
    const times = isTimed ? `, from ${clock.when(stream.ends[0])} to ${clock.when(stream.ends[1])}` : "";
    showHeader(`${counted(stream.rows, "row")} of ${counted(stream.channels.length, "channel")}${times}, ${stream.scale}`, {
      Regimes: least + whole(stream.regimeCount),
      Changes: least + whole(stream.changeCount),
      ...(stream.gapCount ? { Gaps: whole(stream.gapCount) } : {}),
      "Top anomaly": stream.anomalies[0]?.score.toFixed(1) ?? "none",
      "Ends in": chip(stream, stream.stripes.regimes.at(-1)),
    });
  }

  address() {
    const { range, isZoomed, mark } = this.timeline;
    return addressOf({ key: content.fleet && this.stream.key, range: isZoomed ? range : null, mark: mark && markOf(mark) });
  }

  // Take the view that an address names.
  open({ range, mark }) {
    const { timeline, stream } = this, item = [...stream.anomalies, ...stream.events].find((one) => markOf(one) === mark) ?? null;
    const channels = item?.moves?.map(([channel]) => channel) ?? (item ? [item.channel] : []);
    timeline.lanes = [...new Set([...timeline.lanes, ...channels])].sort((a, b) => a - b);
    Object.assign(timeline, { mark: item, range: timeline.fitted(range ?? timeline.extent) });
    this.readout.hide();
    showPicker(timeline);
    this.showChoice();
    timeline.draw();
  }

  showChoice() {
    const { stream, clock, mark, regime } = this.timeline;
    const words = mark ? caption(stream, clock, mark) : regime === null ? [] : ["Only the visits to ", chip(stream, regime), " are shaded."];
    byId("caption").hidden = !words.length;
    byId("caption").firstElementChild.replaceChildren(...words);
    for (const row of document.querySelectorAll("[data-mark]")) row.ariaCurrent = row.dataset.mark === (mark && markOf(mark));
    for (const button of document.querySelectorAll(".card button")) button.ariaPressed = button.value === `${regime}`;
  }

  // Each choice is a step of its own for Back.
  mark(item, range) {
    this.timeline.regime = null;
    this.open({ range, mark: markOf(item) });
    if (this.address() !== location.hash) history.pushState(null, "", this.address());
  }

  visit(item) {
    this.mark(item, this.timeline.around(item));
    byId("stage").focus({ preventScroll: true });
    this.reveal();
  }

  // The top of the timeline, or as far down as the marked channel needs.
  reveal() {
    const { mark, drawnLanes } = this.timeline, channel = mark?.channel ?? mark?.moves[0]?.[0];
    byId("timeline-panel").scrollIntoView({ block: "start" });
    const lane = channel === undefined ? null : drawnLanes.find((one) => one.channel === channel);
    if (lane) scrollBy(0, Math.max(0, byId("stage").getBoundingClientRect().top + lane.top + lane.height + MARGIN.b - innerHeight));
  }

  pick(regime) {
    const { timeline } = this, isSame = timeline.regime === regime;
    const isInView = timeline.series.visits(timeline.range, timeline.pixels).some((visit) => visit.regime === regime);
    this.choose(isSame ? null : regime, isSame || isInView ? timeline.range : timeline.extent);
    if (!isSame) this.reveal();
  }

  clear() {
    this.choose(null, this.timeline.range);
  }

  choose(regime, range) {
    Object.assign(this.timeline, { regime, mark: null });
    this.showChoice();
    this.timeline.show(range);
  }
}
