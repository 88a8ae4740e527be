// The address holds the view, so that Back, a reload and a link all lead to it.

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [from, to, regime, answer] = ["from", "to", "regime", "answer"].map((name) => parseFloat(fields.get(name)));
  return {
    key: fields.get("key"),
    range: Number.isFinite(from + to) && from < to ? [from, to] : null,
    mark: fields.get("mark"),
    regime,
    answer,
    lanes: fields.getAll("lane"),
  };
}

// Lanes go by their channels' names, which another key may share.
function addressOf({ range, lanes = [], ...others }) {
  const fields = Object.entries({ ...others, from: range?.[0], to: range?.[1] }).filter(([, value]) => (value ?? null) !== null);
  return `#${new URLSearchParams([...fields, ...lanes.map((name) => ["lane", name])])}`;
}
