// Places on a stream's axis, as text. Tables, captions, the readout and the axis all spell them here.

const DAY = 86400;
const CLOCK_STEPS = [0.001, 0.01, 0.1, 1, 5, 15, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600];

const isoText = (seconds) => new Date(Math.round(1000 * seconds)).toISOString().slice(0, -1).replace("T", " ");

function duration(seconds) {
  const units = [["d", DAY], ["h", 3600], ["m", 60], ["s", 1], ["ms", 0.001]];
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? units.at(-1);
  return `${rough(seconds / length)}${unit}`;
}

class Clock {
  constructor({ kind, title, offsets, step }, extent) {
    Object.assign(this, { kind, name: title, offsets, step });
    this.spansDays = Math.floor(extent[0] / DAY) !== 0 || extent[1] >= DAY;
  }

  offsetAt(place) {
    return (this.offsets.findLast(([from]) => from <= place) ?? this.offsets[0])?.[1] ?? 0;
  }

  // Without seconds or a time of day where the stream's steps show that they would always be zero.
  timeText(seconds) {
    const text = isoText(seconds).slice(-12);
    if (this.step >= DAY && text === "00:00:00.000") return "";
    if (this.step >= 60 && text.endsWith(":00.000")) return text.slice(0, 5);
    return text.replace(/\.000$/, "");
  }

  text(place) {
    if (this.kind === "row") return `row ${whole(place)}`;
    if (this.kind === "number") return place.toLocaleString("en", { maximumSignificantDigits: 15, useGrouping: Math.abs(place) >= 1e4 });
    const local = Math.round(1000 * (place + this.offsetAt(place))) / 1000, days = Math.floor(local / DAY);
    const date = this.kind === "date" ? isoText(local).slice(0, 10) : this.spansDays ? `day ${whole(days + 1)},` : "";
    return `${date} ${this.timeText(local - days * DAY)}`.replace(/^ |,? $/g, "");
  }

  when(item) {
    return item.label ?? (this.kind === "row" ? this.text(item.row) : this.text(item.place));
  }

  // So many rows, as a length of time if the stream's steps are even.
  length(rows) {
    return this.step && (this.kind === "date" || this.kind === "clock") ? duration(rows * this.step) : counted(rows, "row");
  }

  // The axis of a view keeps the offset from UTC that holds at its middle.
  title([from, to]) {
    if (this.kind !== "date" || !this.offsets.length) return this.name;
    const offset = this.offsetAt((from + to) / 2);
    return `${this.name} (UTC${offset ? `${offset < 0 ? "−" : "+"}${isoText(Math.abs(offset)).slice(11, 16)}` : ""})`;
  }

  // Plotly takes numbers on a date axis as the reader's local time, and text as it stands.
  plotted([from, to]) {
    const offset = this.offsetAt((from + to) / 2);
    return this.kind === "date" ? (place) => isoText(place + offset) : (place) => place;
  }

  ticks([from, to], most) {
    if (this.kind !== "clock") return { type: this.kind === "date" ? "date" : "linear", nticks: most + 1 };
    const least = (to - from) / most, step = CLOCK_STEPS.find((one) => one >= least) ?? DAY * Math.ceil(least / DAY);
    const first = Math.ceil(from / step), count = Math.floor(to / step) - first + 1;
    const tickvals = Array.from({ length: count }, (_, at) => (first + at) * step);
    const coarse = Object.assign(Object.create(this), { step });
    return { type: "linear", tickvals, ticktext: tickvals.map((place) => coarse.text(place).replace(", ", "<br>")) };
  }
}
