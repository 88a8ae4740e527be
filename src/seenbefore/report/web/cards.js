// A card for each regime, and the table of what follows what.

function comparison(clock, measure, here, elsewhere) {
  if (measure === "period") return `about every ${clock.length(here)}${elsewhere === null ? "" : `, elsewhere ${clock.length(elsewhere)}`}`;
  if (measure === "rising") return `on ${whole(100 * here)}% of steps, elsewhere ${whole(100 * elsewhere)}%`;
  const [own, other] = [here, elsewhere].map((value) => (measure === "correlation" ? value.toFixed(2) : figure(value, here - elsewhere)));
  return `${measure} ${own}, elsewhere ${other}`;
}

function traitLines(stream, clock, { traits, isSlight }) {
  if (!traits) return stream.buckets.isCoarse ? [] : [element("li", {}, "The tracker has since forgotten it.")];
  if (!traits.length) return [element("li", {}, stream.cards.length === 1 ? "The only regime so far." : "Close to the average of the others.")];
  return traits.map(([channels, verdict, ...figures]) => {
    const names = bold(channels.map((at) => stream.channels[at]).join(" and "));
    return element("li", {}, names, ` ${verdict}${isSlight ? ", slightly" : ""} `, note(comparison(clock, ...figures)));
  });
}

// A bar of mean ± spread, on a track that spans every regime's bar for the channel.
function levelLine(stream, clock, [channel, mean, spread, period, low, high]) {
  if (mean === null) return [];
  const scale = 98 / (high - low || 1), cycle = period ? `, cycle ${clock.length(period)}` : "";
  const bar = positioned(element("i", {}), { left: `${(mean - spread - low) * scale}%`, width: `${2 * spread * scale}%` });
  const figures = note(`${figure(mean, spread)} ± ${figure(spread)}${cycle}`);
  return [element("div", { className: "level" }, note(stream.channels[channel]), figures, element("div", { className: "track" }, bar))];
}

function showCards(detail) {
  const { stream, clock } = detail.timeline, measure = clock.kind === "row" ? "rows" : "the time";
  const cards = stream.cards.map((regime) => {
    const { id, share, visits, usual, levels = [] } = regime;
    const title = [regimeName(stream, id), ...(id in stream.names ? [" ", note(`regime ${id}`)] : [])];
    const button = element("button", { className: "plain", ariaPressed: "false", value: id }, ...title);
    const card = element("div", { className: "card", onclick: () => detail.pick(id) },
      element("h3", {}, button, note(`${percent(share)} of ${measure}`)),
      note(counted(visits, "visit") + (usual ? `, ${visits === 1 && !stream.start ? "lasting" : "usually"} ${usual}` : "")),
      element("ul", {}, ...traitLines(stream, clock, regime)),
      ...levels.flatMap((level) => levelLine(stream, clock, level)));
    return coloured(card, regimeColour(stream, id));
  });
  byId("cards").replaceChildren(...cards);
  const limit = cards.length < stream.regimeCount ? `The ${cards.length} largest. ` : "";
  byId("cards-note").textContent = `${limit}Choose one to pick it out on the timeline. ${stream.levelsNote ?? ""}`.trim();
}

function showFollows(stream) {
  const ids = stream.cards.map((card) => card.id);
  const rows = stream.follows.map((counts, from) => {
    const total = counts.reduce((sum, count) => sum + count);
    const cells = counts.map((count) => {
      const cell = element("td", {}, count ? whole(count) : "");
      if (count) cell.style.background = `rgba(68, 119, 170, ${0.08 + (0.45 * count) / total})`;
      return cell;
    });
    return element("tr", {}, element("th", {}, chip(stream, ids[from])), ...cells);
  });
  const headings = ["from ↓ to →", ...ids.map((id) => chip(stream, id, stream.names[id] ?? (id < 0 ? "" : `${id}`)))];
  fillTable("follows", headings.map((heading) => ({ heading })), rows);
  byId("follows-panel").hidden = !stream.changeCount;
}
