// The address holds the view, so that Back, a reload and a link all lead to it.

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const range = ["from", "to"].map((name) => parseFloat(fields.get(name)));
  return {
    key: fields.get("key"),
    range: range.every(Number.isFinite) && range[0] < range[1] ? range : null,
    mark: fields.get("mark"),
  };
}

function addressOf({ key = null, range = null, mark = null }) {
  const fields = Object.entries({ key, from: range?.[0] ?? null, to: range?.[1] ?? null, mark });
  return `#${new URLSearchParams(fields.filter(([, value]) => value !== null))}`;
}
