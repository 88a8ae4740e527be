// Round places along an axis, each with the lines of its label.

const TIME_STEPS = [
  ...[0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((minutes) => 60 * minutes),
  ...[1, 2, 3, 6, 12, 24, 48, 168, 336].map((hours) => 3600 * hours),
];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const PREFIXES = [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"]];

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

function multiples(step, from, to) {
  const first = Math.ceil(from / step), count = Math.floor(to / step) - first + 1;
  return Array.from({ length: count <= 100 ? count : 0 }, (_, at) => (first + at) * step + 0);
}

function valueTicks([low, high], most) {
  const step = roundStep((high - low) / most), size = Math.max(-low, high);
  const [unit, prefix] = (size >= 1e5 && size < 1e15 && PREFIXES.find(([unit]) => size >= unit)) || [1, ""];
  const text = (value) => (size < 1e-3 || size >= 1e15 ? Number(value.toPrecision(12)).toExponential() : figure(value / unit, step / unit) + prefix);
  return multiples(step, low, high).map((place) => ({ place, lines: [place ? text(place) : "0"] }));
}

// In the local time of each tick, so they stay round when the clocks change.
function dateTicks(clock, [from, to], least) {
  const step = TIME_STEPS.find((one) => one >= least), [start, end] = [from, to].map((place) => place + clock.offsetAt(place));
  const locals = step ? multiples(step, start, end) : monthStarts(start, end, least / (30 * DAY));
  const ticks = locals.map((local) => {
    const [year, month, day] = isoText(local).slice(0, 10).split("-").map(Number), date = `${day} ${MONTHS[month - 1]}`;
    const lines = step < DAY ? [timeText(local, step), `${date} ${year}`] : [step ? date : MONTHS[month - 1], `${year}`];
    return { place: local - clock.offsetAt(local - clock.offsetAt(from)), lines: least > 180 * DAY ? [`${year}`] : lines };
  });
  return ticks.filter(({ place }) => from <= place && place <= to);
}

function monthStarts(from, to, least) {
  const step = [1, 2, 3, 6].find((months) => months >= least) ?? 12 * Math.max(1, roundStep(least / 12));
  const [first, last] = [from, to].map((seconds) => new Date(1000 * seconds)).map((date) => 12 * date.getUTCFullYear() + date.getUTCMonth());
  return multiples(step, first, last).map((months) => new Date(0).setUTCFullYear(0, months, 1) / 1000);
}

function clockTicks(clock, [from, to], least) {
  const step = TIME_STEPS.find((one) => one >= least) ?? DAY * roundStep(least / DAY);
  return multiples(step, from, to).map((place) => {
    const day = `day ${whole(Math.floor(place / DAY) + 1)}`;
    return { place, lines: step >= DAY ? [day] : [timeText(place, step), ...(clock.spansDays ? [day] : [])] };
  });
}

function ticksWithin(clock, range, least) {
  if (clock.kind === "date" || clock.kind === "clock") return (clock.kind === "date" ? dateTicks : clockTicks)(clock, range, least);
  const step = Math.max(roundStep(least), clock.kind === "row" ? 1 : 0);
  return multiples(step, ...range).map((place) => ({ place, lines: [clock.kind === "row" ? whole(place) : clock.text(place)] }));
}

// A fold can bring two ticks together, and then the later is left out. A second line is given only where it changes.
function timeTicks(timeline) {
  const { clock, folds, pixels } = timeline, apart = Math.min(85, pixels / 4), ticks = [];
  // Round times would mostly fall within the folds, if they were further apart than those.
  const least = Math.min(apart * timeline.pixel, folds.length / (2 * folds.count + 1));
  for (const tick of folds.stretches.flatMap((stretch) => ticksWithin(clock, stretch, least))) {
    if (!ticks.length || timeline.pixelOf(tick.place) - timeline.pixelOf(ticks.at(-1).place) > 0.85 * apart) ticks.push(tick);
  }
  return ticks.map(({ place, lines }, at) => ({ place, lines: at && lines[1] === ticks[at - 1].lines[1] ? [lines[0]] : lines }));
}
