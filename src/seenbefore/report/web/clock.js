// Places on a stream's axis, as text.

const DAY = 86400;

const isoText = (seconds) => new Date(Math.round(1000 * seconds)).toISOString().slice(0, -1).replace("T", " ");

// Without seconds, or a time of day at all, where steps of this length leave them at zero.
function timeText(seconds, step) {
  const text = isoText(seconds).slice(-12);
  if (step >= DAY && text === "00:00:00.000") return "";
  if (step >= 60 && text.endsWith(":00.000")) return text.slice(0, 5);
  return text.replace(/\.000$/, "");
}

function duration(seconds) {
  const units = [["days", DAY], ["hours", 3600], ["min", 60], ["s", 1], ["ms", 0.001]];
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? units.at(-1);
  return `${rough(seconds / length)} ${unit}`;
}

class Clock {
  constructor({ kind, title, offsets, step }, extent) {
    Object.assign(this, { kind, name: title, offsets, step });
    this.spansDays = Math.floor(extent[0] / DAY) !== 0 || extent[1] >= DAY;
  }

  offsetAt(place) {
    return (this.offsets.findLast(([from]) => from <= place) ?? this.offsets[0])?.[1] ?? 0;
  }

  text(place) {
    if (this.kind === "row") return `row ${whole(place)}`;
    if (this.kind === "number") return place.toLocaleString("en", { maximumSignificantDigits: 15, useGrouping: Math.abs(place) >= 1e4 });
    const local = Math.round(1000 * (place + this.offsetAt(place))) / 1000, days = Math.floor(local / DAY);
    const date = this.kind === "date" ? isoText(local).slice(0, 10) : this.spansDays ? `day ${whole(days + 1)},` : "";
    return `${date} ${timeText(local - days * DAY, this.step)}`.replace(/^ |,? $/g, "");
  }

  when(item) {
    return item.label ?? (this.kind === "row" ? this.text(item.row) : this.text(item.place));
  }

  // So many rows, as a length of time if the stream's steps are even.
  length(rows) {
    return this.step && (this.kind === "date" || this.kind === "clock") ? duration(rows * this.step) : counted(rows, "row");
  }

  title([from, to]) {
    if (this.kind !== "date" || !this.offsets.length) return this.name;
    const offset = this.offsetAt(from);
    if (offset !== this.offsetAt(to)) return `local ${this.name}`;
    return `${this.name} (UTC${offset ? `${offset < 0 ? "−" : "+"}${isoText(Math.abs(offset)).slice(11, 16)}` : ""})`;
  }
}
