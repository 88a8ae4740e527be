// A fleet's keys, in the order of their need of attention.

const KEYS_AT_ONCE = 100, SHARED_KEYS = 20, EMPTY_CELL = 255;
const CELL_PIXELS = 8, STRIP_PIXELS = 64, STRIP_RIBBON = 10;

// The regimes' colours, under one channel's lowest and highest values.
function strip({ cells, channel, spans }) {
  const [fills, lows, highs] = split(bytesOf(cells), 3), size = { width: CELL_PIXELS * fills.length, height: STRIP_PIXELS };
  const canvas = element("canvas", { ...size, role: "img", ariaLabel: `Regimes and ${channel}`, title: channel });
  const pen = canvas.getContext("2d"), y = (height) => STRIP_PIXELS - 5 - (height / EMPTY_CELL) * (STRIP_PIXELS - STRIP_RIBBON - 8);
  const paint = (fillStyle, at, top, height) => Object.assign(pen, { fillStyle }).fillRect(at * CELL_PIXELS, top, CELL_PIXELS, height);
  fills.forEach((fill, at) => {
    if (fill === EMPTY_CELL) return;
    paint(`${content.colours.fills[fill]}33`, at, 0, STRIP_PIXELS);
    paint(content.colours.fills[fill], at, 0, STRIP_RIBBON);
    if (lows[at] !== EMPTY_CELL) paint(`${content.colours.line}cc`, at, y(highs[at]), y(lows[at]) - y(highs[at]) + 3);
  });
  for (const [first, last] of spans) {
    for (let at = first; at <= last; at++) paint(`${content.colours.alarm}66`, at, STRIP_RIBBON, STRIP_PIXELS);
  }
  return canvas;
}

class Overview {
  constructor(fleet) {
    this.fleet = fleet;
    const clock = new Clock({ ...fleet.axis, step: 60 }, fleet.extent);
    this.ends = fleet.extent.map((place) => clock.text(place));
    this.columns = [
      { heading: "Key" },
      { heading: "What needs attention", className: "prose" },
      { heading: element("span", {}, ...this.ends.map((end) => note(end))), className: "strip" },
      ...(fleet.hasChannels ? [{ heading: "Drawn", className: "drawn" }] : []),
      { heading: "Rows", className: "number", label: "rows" },
    ];
    byId("search").oninput = () => this.showKeys();
    this.showShared();
    this.showKeys();
  }

  // A link may name a key that has no timeline.
  open(key) {
    const { keyCount, concernedCount, rows, gapCount, axis } = this.fleet;
    const times = axis.kind === "row" ? "" : `, from ${this.ends[0]} to ${this.ends[1]}`;
    showHeader(`${counted(rows, "row")} in all${times}`, {
      Keys: whole(keyCount),
      "Need attention": element("span", { className: concernedCount ? "urgent" : "" }, whole(concernedCount)),
      ...(gapCount ? { Gaps: whole(gapCount) } : {}),
    });
    if (key === null) return;
    byId("search").value = key;
    this.showKeys();
  }

  showShared() {
    const lines = this.fleet.shared.map(([words, keys]) => {
      const links = keys.slice(0, SHARED_KEYS).flatMap((key) => [" ", element("a", { href: addressOf({ key }) }, keyName(key))]);
      return element("li", {}, element("span", { className: "urgent" }, words), ...links, keys.length > SHARED_KEYS ? " …" : "");
    });
    byId("shared").replaceChildren(...lines);
    byId("shared").parentElement.hidden = !lines.length;
  }

  row(entry) {
    const { key, reasons, rows, cells } = entry;
    const name = element(cells ? "a" : "span", { className: "key", title: key, ...(cells && { href: addressOf({ key }) }) }, keyName(key));
    const drawn = this.fleet.hasChannels ? [note(entry.channel ?? "")] : [];
    const row = tableRow(this.columns, [name, reasonLines(entry), cells ? strip(entry) : [], ...drawn, whole(rows)]);
    row.classList.toggle("important", reasons.length > 0);
    row.classList.toggle("linked", Boolean(cells));
    row.onclick = (event) => event.target.closest("a") || (cells && name.click());
    return row;
  }

  showKeys(most = KEYS_AT_ONCE) {
    const { keys, keyCount } = this.fleet, sought = byId("search").value.trim();
    const found = keys.filter(({ key }) => keyName(key).toLowerCase().includes(sought.toLowerCase()));
    fillTable("keys", this.columns, found.slice(0, most).map((entry) => this.row(entry)));
    const listed = keys.length < keyCount ? ` Only the first ${whole(keys.length)} are listed.` : "";
    byId("keys-note").textContent = (found.length ? "Open incidents come first, and then recent ones." : `No key matches “${sought}”.`) + listed;
    byId("more-keys").hidden = found.length <= most;
    byId("more-keys").onclick = () => this.showKeys(most + 3 * KEYS_AT_ONCE);
  }
}

// Each leads to its incident.
function reasonLines({ key, reasons, cells }) {
  return reasons.map(({ words, row, raised }, at) => {
    const link = row !== null && cells && { href: addressOf({ key, mark: markOf({ row, raised }) }) };
    return element(link ? "a" : "span", { className: at ? "reason" : "reason urgent", ...link }, words);
  });
}
