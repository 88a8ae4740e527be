// One stream's view, and what is chosen in it.

// An item's name in the address.
const markOf = (item) => `${item.kind ?? "incident"}-${item.raised ?? item.row}`;

class Detail {
  // Answer 0 is the stream's own regimes, and the rest are its alternatives.
  constructor(source, answer) {
    const labelling = source.alternatives[answer - 1] ?? {};
    const stream = { ...source, ...labelling, channels: content.channels[source.channels] };
    Object.assign(this, { source, answer, stream });
    this.timeline = new Timeline(stream, (isStep) => {
      this.readout.hide();
      this.record(isStep);
    });
    this.readout = new Readout(this.timeline);
    // In a long list of returns, the events that matter would be lost.
    byId("kind").value = stream.events.length > EVENTS_AT_ONCE && stream.events.some(isMarked) ? "important" : "";
    this.showHeader();
    this.showAnswers();
    showFollows(stream);
    for (const part of [showCards, showIncidents, showEvents, listenToPointer, listenToKeys, listenToButtons]) part(this);
  }

  showHeader() {
    const { stream, clock } = this.timeline, least = stream.pruned ? "over " : "";
    const isTimed = clock.kind !== "row" || stream.ends.every((end) => end.label);
    const times = isTimed ? `, from ${clock.when(stream.ends[0])} to ${clock.when(stream.ends[1])}` : "";
    showHeader(`${counted(stream.rows, "row")} of ${counted(stream.channels.length, "channel")}${times}, ${stream.scale}`, {
      Regimes: least + whole(stream.regimeCount),
      Changes: least + whole(stream.changeCount),
      ...(stream.gapCount ? { Gaps: whole(stream.gapCount) } : {}),
      Incidents: whole(stream.incidentCount),
      "Ends in": chip(stream, stream.stripes.regimes.at(-1)),
    });
  }

  showAnswers() {
    const answers = [this.source, ...this.source.alternatives], menu = byId("answer");
    menu.replaceChildren(...answers.map(({ regimeCount, scale }) => element("option", {}, `${counted(regimeCount, "regime")}, ${scale}`)));
    Object.assign(menu, { hidden: answers.length === 1, selectedIndex: this.answer });
    menu.onchange = () => (location.hash = addressOf({ ...this.view(), answer: menu.selectedIndex || null, mark: null, regime: null }));
  }

  get laneNames() {
    return this.timeline.lanes.map((channel) => this.stream.channels[channel]);
  }

  view() {
    const { range, isZoomed, mark, regime, lanes } = this.timeline;
    return {
      key: content.fleet && this.stream.key,
      answer: this.answer || null,
      mark: mark && markOf(mark),
      regime,
      range: isZoomed || mark ? range : null,
      lanes: `${lanes}` === `${this.stream.lanes}` ? [] : this.laneNames,
    };
  }

  // A choice or a drag is a step of its own for Back.
  record(isStep) {
    const address = addressOf(this.view());
    if (address !== (location.hash || "#")) history[isStep ? "pushState" : "replaceState"](null, "", address);
  }

  // Take the view that an address names.
  open({ range, mark, regime, lanes }) {
    const { timeline, stream } = this, { drawn } = stream.buckets;
    const item = [...stream.incidents, ...stream.events].find((one) => markOf(one) === mark) ?? null;
    const named = drawn.filter((channel) => lanes.includes(stream.channels[channel]));
    const needed = !item ? [] : item.kind ? movesOf(stream, item).map(([channel]) => channel) : [item.channel];
    timeline.lanes = drawn.filter((channel) => (named.length ? named : stream.lanes).includes(channel) || needed.includes(channel));
    timeline.range = timeline.fitted(range ?? (item ? timeline.around(item) : timeline.extent));
    Object.assign(timeline, { mark: item, regime: stream.cards.some((card) => card.id === regime) ? regime : null });
    this.readout.hide();
    showPicker(timeline);
    this.showChoice();
    timeline.draw();
  }

  showChoice() {
    const { stream, mark, regime } = this.timeline;
    const words = mark ? caption(this, mark) : regime === null ? [] : ["Only the visits to ", chip(stream, regime), " are shaded."];
    byId("caption").hidden = !words.length;
    byId("caption").firstElementChild.replaceChildren(...words);
    for (const row of document.querySelectorAll("[data-mark]")) row.ariaCurrent = row.dataset.mark === (mark && markOf(mark));
    for (const button of document.querySelectorAll(".card button")) button.ariaPressed = button.value === `${regime}`;
  }

  choose({ item = null, regime = null, range = this.timeline.range }) {
    this.open({ range, mark: item && markOf(item), regime, lanes: this.laneNames });
    this.record(true);
  }

  // From the keyboard, the focus keeps its place in the list.
  visit(item, keepsFocus = false) {
    this.choose({ item, range: this.timeline.around(item) });
    if (!keepsFocus) byId("stage").focus({ preventScroll: true });
    this.reveal();
  }

  // The top of the timeline, or as far down as the marked channel needs.
  reveal() {
    const { mark, drawnLanes } = this.timeline, channel = mark && (mark.channel ?? movesOf(this.stream, mark)[0]?.[0]);
    byId("timeline-panel").scrollIntoView({ block: "start" });
    const lane = drawnLanes.find((one) => one.channel === (channel ?? NaN));
    if (lane) scrollBy(0, Math.max(0, byId("stage").getBoundingClientRect().top + lane.top + lane.height + MARGIN.b - innerHeight));
  }

  pick(regime) {
    const { timeline } = this;
    if (timeline.regime === regime) return this.choose({});
    const isInView = timeline.series.visits(timeline.range, timeline.pixel).some((visit) => visit.regime === regime);
    this.choose({ regime, range: isInView ? timeline.range : timeline.extent });
    this.reveal();
  }
}
