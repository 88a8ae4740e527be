// A fleet's keys, in the order of their need of attention.

const KEYS_AT_ONCE = 100, EMPTY_CELL = 255;
const CELL_PIXELS = 8, STRIP_PIXELS = 64, STRIP_RIBBON = 10;

// The regimes' colours, under one channel's lowest and highest values.
function strip({ cells, channel }) {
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
  return canvas;
}

class Overview {
  constructor(fleet) {
    this.fleet = fleet;
    this.detailed = new Set(content.streams.map((stream) => stream.key));
    const clock = new Clock({ ...fleet.axis, step: 60 }, fleet.extent);
    this.ends = fleet.extent.map((place) => clock.text(place));
    this.columns = [
      { heading: "Key", className: "prose" },
      { heading: "What needs attention", className: "prose" },
      { heading: element("span", {}, ...this.ends.map((end) => note(end))), className: "strip" },
      ...(fleet.hasChannels ? [{ heading: "Drawn", className: "drawn" }] : []),
      ...["Top spike", "Regimes", "Changes", "Rows"].map((heading) => ({ heading, className: "number", label: heading.toLowerCase() })),
    ];
    byId("search").oninput = () => this.showKeys();
    this.showKeys();
  }

  showHeader() {
    const { keyCount, concernedCount, rows, eventCount, gapCount, axis } = this.fleet;
    const times = axis.kind === "row" ? "" : `, from ${this.ends[0]} to ${this.ends[1]}`;
    showHeader(`${counted(rows, "row")} in all${times}`, {
      Keys: whole(keyCount),
      "Need attention": element("span", { className: concernedCount ? "urgent" : "" }, whole(concernedCount)),
      Events: whole(eventCount),
      ...(gapCount ? { Gaps: whole(gapCount) } : {}),
    });
  }

  row(entry) {
    const { key, reasons, score, regimeCount, changeCount, rows } = entry, isDetailed = this.detailed.has(key);
    const name = isDetailed ? element("a", { href: addressOf({ key }) }, keyName(key)) : keyName(key);
    const figures = [score?.toFixed(1) ?? [], ...[regimeCount, changeCount, rows].map(whole)];
    const drawn = this.fleet.hasChannels ? [note(entry.channel)] : [];
    const row = tableRow(this.columns, [name, reasonWords(reasons), strip(entry), ...drawn, ...figures]);
    row.classList.toggle("important", reasons.length > 0);
    row.classList.toggle("linked", isDetailed);
    if (isDetailed) row.onclick = (event) => event.target === name || name.click();
    return row;
  }

  showKeys(most = KEYS_AT_ONCE) {
    const { keys, keyCount } = this.fleet, sought = byId("search").value.trim();
    const found = keys.filter(({ key }) => keyName(key).toLowerCase().includes(sought.toLowerCase()));
    fillTable("keys", this.columns, found.slice(0, most).map((entry) => this.row(entry)));
    const listed = keys.length < keyCount ? ` Only the first ${whole(keys.length)} are listed.` : "";
    const detailed = this.detailed.size < keyCount ? `The first ${this.detailed.size} open in detail.` : "Each opens in detail.";
    byId("keys-note").textContent = (found.length ? `Those that most need attention come first. ${detailed}` : `No key matches “${sought}”.`) + listed;
    byId("more-keys").hidden = found.length <= most;
    byId("more-keys").onclick = () => this.showKeys(most + 3 * KEYS_AT_ONCE);
  }
}

function reasonWords([first, ...rest]) {
  return first ? [element("span", { className: "urgent" }, first), ...rest.map((reason) => `; ${reason}`)] : [];
}
