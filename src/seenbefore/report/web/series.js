// One stream's buckets, visits and gaps, and the parts of them that a view shows.

function bytesOf(text) {
  const characters = atob(text), bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return bytes;
}

const unpack = (text, Kind = Float64Array) => new Kind(bytesOf(text).buffer);

function split(numbers, parts) {
  const length = numbers.length / parts;
  return Array.from({ length: parts }, (_, at) => numbers.subarray(at * length, (at + 1) * length));
}

// The interval between sorted `edges` that holds `place`, or the nearest.
function locate(edges, place) {
  let low = 0, high = edges.length - 2;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (edges[middle] <= place) low = middle;
    else high = middle - 1;
  }
  return low;
}

function extreme(pick, numbers) {
  return numbers.reduce((best, number) => (Number.isFinite(number) ? (Number.isNaN(best) ? number : pick(best, number)) : best), NaN);
}

class Series {
  constructor({ buckets, stripes, gaps }) {
    const Kind = buckets.isCoarse ? Float32Array : Float64Array;
    for (const name of ["rows", "edges"]) this[name] = unpack(buckets[name]);
    for (const name of ["low", "high", "expectedLow", "expectedHigh"]) {
      this[name] = Object.fromEntries(split(unpack(buckets[name], Kind), buckets.drawn.length).map((own, at) => [buckets.drawn[at], own]));
    }
    this.anomaly = unpack(buckets.anomaly, Kind);
    this.size = buckets.size;
    this.count = this.anomaly.length;
    this.extent = [this.edges[0], this.edges.at(-1)];
    this.stripeEdges = unpack(stripes.edges);
    this.regimes = stripes.regimes;
    this.gaps = gaps;
    // A gap ends the bucket in which it begins, and the empty ones after that.
    this.gapAfter = new Map(gaps.map((gap) => [locate(this.rows, gap.row), gap]));
  }

  endOf(bucket) {
    return this.gapAfter.get(bucket)?.from ?? this.edges[bucket + 1];
  }

  gapAt(place) {
    return this.gaps.find(({ from, to }) => from < place && place < to);
  }

  regimeAt(place) {
    return this.regimes[place >= this.extent[1] ? this.regimes.length - 1 : locate(this.stripeEdges, place)];
  }

  // A single row is a point, so the nearest is meant. A bucket of more is an interval.
  bucketAt(place) {
    const at = locate(this.edges, place), isNextNearer = this.edges[at + 1] - place < place - this.edges[at];
    return this.size === 1 && at + 1 < this.count && isNextNearer ? at + 1 : at;
  }

  // The buckets in view as unbroken stretches, each a list of [first, end) groups about two pixels wide.
  stretches([from, to], pixels, pixel) {
    const first = locate(this.edges, from), end = Math.min(locate(this.edges, to) + 2, this.count);
    const isRowByRow = this.size === 1 && end - first <= 4 * pixels, width = 2 * pixel;
    const stretches = [[]];
    let start = first;
    for (let at = first; at < end; at++) {
      const gap = this.gapAfter.get(at), breaks = gap && (isRowByRow || gap.to - gap.from > width / 2);
      if (breaks || isRowByRow || at + 1 === end || this.edges[at + 1] - this.edges[start] >= width) {
        stretches.at(-1).push([start, at + 1]);
        start = at + 1;
      }
      if (breaks) stretches.push([]);
    }
    const rowsEach = Math.round((this.rows[end] - this.rows[first]) / stretches.flat().length);
    return { stretches, isRowByRow, rowsEach };
  }

  gapsWithin([from, to]) {
    return this.gaps.filter((gap) => gap.to > from && gap.from < to);
  }

  // The visits in view, without the gaps. Where several share a pixel, one stands for them.
  visits([from, to], pixel) {
    const gaps = this.gapsWithin([from, to]).filter((gap) => gap.to - gap.from > pixel), found = [];
    for (let start = from; start < to; ) {
      if (gaps[0]?.from <= start) {
        start = Math.max(start, gaps.shift().to);
        continue;
      }
      const at = locate(this.stripeEdges, start), regime = this.regimes[at], last = found.at(-1);
      const end = Math.min(to, gaps[0]?.from ?? to, Math.max(this.stripeEdges[at + 1], start + pixel));
      if (end <= start) break;
      if (last?.regime === regime && last.end === start) last.end = end;
      else found.push({ regime, start, end });
      start = end;
    }
    return found;
  }
}
