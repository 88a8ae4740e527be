// Where each place in a view lies across the picture. Long gaps are folded, so that the readings get the width.

const FOLD = 0.06, ALL_FOLDS = 0.25; // Of the width that the readings take.

class Folds {
  constructor(series, [from, to]) {
    const length = ([start, end]) => end - start, sum = (spans) => spans.reduce((total, span) => total + length(span), 0);
    const gaps = series.gapsWithin([from, to]).map((gap) => [Math.max(gap.from, from), Math.min(gap.to, to)]);
    const live = to - from - sum(gaps), long = live > 1e-9 * (to - from) ? gaps.filter((gap) => length(gap) > live / 100) : [];
    const width = live * Math.min(FOLD, ALL_FOLDS / long.length), folded = long.filter((gap) => length(gap) > 2 * width);
    this.places = [from, ...folded.flat(), to];
    this.lengths = [0];
    this.places.slice(1).forEach((place, at) => this.lengths.push(this.lengths[at] + (at % 2 ? width : place - this.places[at])));
    // The view's length, if each fold were as short as it is drawn.
    this.length = this.lengths.at(-1);
    this.count = folded.length;
  }

  static between(known, wanted, value) {
    const at = locate(known, value), step = known[at + 1] - known[at];
    return wanted[at] + (value - known[at]) * (step ? (wanted[at + 1] - wanted[at]) / step : 1);
  }

  shareOf(place) {
    return Folds.between(this.places, this.lengths, place) / this.length;
  }

  placeOf(share) {
    return Folds.between(this.lengths, this.places, share * this.length);
  }

  // The parts of the view that are not folded.
  get stretches() {
    return this.places.flatMap((place, at) => (at % 2 ? [] : [[place, this.places[at + 1]]]));
  }
}
