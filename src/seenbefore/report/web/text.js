// Elements and numbers. Users' text enters the page only here, as text nodes.

const content = JSON.parse(document.getElementById("content").textContent);
const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function positioned(made, style) {
  for (const [name, value] of Object.entries(style)) made.style[name] = typeof value === "number" ? `${value}px` : value;
  return made;
}

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const bold = (...children) => element("b", {}, ...children);
const note = (...children) => element("span", { className: "note" }, ...children);
const whole = (number) => Math.round(number).toLocaleString("en");
const counted = (number, noun) => `${whole(number)} ${noun}${Math.round(number) === 1 ? "" : "s"}`;

// Three digits, or as many as suit a difference of `step`.
function figure(value, step = 0) {
  if (value === null || Number.isNaN(value)) return "missing";
  if (Math.abs(value) < Math.abs(step)) {
    const unit = 10 ** (Math.floor(Math.log10(Math.abs(step))) - 2);
    value = Math.round(value / unit) * unit || 0;
  }
  const size = Math.abs(value);
  const needed = step && size ? Math.ceil(Math.log10(size / Math.abs(step))) + 1 : 0;
  const digits = Math.min(12, Math.max(3, needed, size < 1e6 ? Math.ceil(Math.log10(size)) : 0));
  if (size && (size < 1e-4 || size >= 1e12)) return value.toExponential(digits - 1);
  return value.toLocaleString("en", { maximumSignificantDigits: digits });
}

const rough = (value) => figure(Number(value.toPrecision(2)));

function percent(share) {
  if (share < 0.0005) return "under 0.1%";
  return `${(100 * share).toFixed(1)}%`;
}

const keyName = (key) => key || "(no key)";
// A regime that was forgotten before its scale was shown has a negative id, which means nothing to a reader.
const regimeName = (stream, id) => stream.names[id] ?? (id < 0 ? "A forgotten regime" : `Regime ${id}`);
const regimeColour = (stream, id) => stream.colours[id] ?? content.colours.fills.at(-1);

function coloured(made, colour) {
  made.style.setProperty("--colour", colour);
  return made;
}

function chip(stream, id, text = regimeName(stream, id)) {
  return coloured(element("span", { className: "chip", title: regimeName(stream, id) }, text), regimeColour(stream, id));
}

function showHeader(extent, facts) {
  byId("extent").textContent = extent;
  const entry = ([name, fact]) => element("div", {}, element("dt", {}, name), element("dd", {}, fact));
  byId("summary").replaceChildren(...Object.entries(facts).map(entry));
}

// A column has a heading and a class. On a phone, where there are no headings, its `label` goes before each cell.
function tableRow(columns, cells) {
  return element("tr", {}, ...cells.map((cell, at) => {
    const { className = "", label } = columns[at], made = element("td", { className }, ...[cell].flat());
    if (label) made.dataset.label = label;
    return made;
  }));
}

function fillTable(id, columns, rows) {
  const head = element("tr", {}, ...columns.map(({ heading, className = "" }) => element("th", { className }, heading)));
  byId(id).replaceChildren(...(rows.length ? [element("thead", {}, head), element("tbody", {}, ...rows)] : []));
}
