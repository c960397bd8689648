"use strict";
// Building elements, and numbers as people read them. Strings only ever become text nodes.

// What a terminal or a change of direction would hide is escaped.
function plain(text) {
  return String(text).replace(/[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g,
    (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));
}

// Children may be nested arrays, and null and false are left out.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null) element.append(child instanceof Node ? child : plain(child));
  }
  return element;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const code = (text) => html("code", {}, text);
const faint = (...children) => html("small", {}, children);

function replace(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const most = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const between = (items, separator) => items.map((item, i) => (i > 0 ? [separator, item] : item));
const grouped = (number) => number.toLocaleString("en-US");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (part, whole) => `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;

function scaled(number, base, units) {
  let unit = 0;
  for (; number >= base && unit + 1 < units.length; ++unit) number /= base;
  return `${unit === 0 ? Math.round(number) : number.toFixed(1)} ${units[unit]}`.trim();
}

const bytesText = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const operationsText = (count) => scaled(count, 1000, ["", "k", "M", "G", "T"]);
const timeText = (ms) => scaled(ms * 1e6, 1000, ["ns", "µs", "ms", "s"]);
const bytes = (count) => html("span", { title: counted(count, "byte"), "data-bytes": count }, bytesText(count));

// A bar divided among parts {name, amount, colour}, with its legend. `show` gives an amount as text.
function stack(parts, show) {
  const shown = parts.filter((part) => part.amount > 0);
  const total = sum(shown.map((part) => part.amount));
  const paint = (part) => `background: var(--${part.colour})`;
  return [
    html("div", { class: "stack" }, shown.map((part) => html("i", {
      style: `flex: ${(1000 * part.amount) / total}; ${paint(part)}`,
      title: `${plain(part.name)}: ${percent(part.amount, total)}`,
    }))),
    html("div", { class: "legend" }, shown.map((part) =>
      html("span", {}, html("i", { style: paint(part) }), part.name, " ", faint(show(part.amount))))),
  ];
}

// The sums of `amount` by `name`, largest first, with those that there is no colour for as one part.
function largestParts(items, name, amount) {
  const COLOURS = 7;
  const totals = new Map();
  for (const item of items) totals.set(name(item), (totals.get(name(item)) ?? 0) + amount(item));
  const parts = [...totals].sort((a, b) => b[1] - a[1]).map(([name, amount], i) => ({ name, amount, colour: `c${i}` }));
  const others = sum(parts.slice(COLOURS).map((part) => part.amount));
  return [...parts.slice(0, COLOURS), { name: "others", amount: others, colour: "rest" }];
}

// The first few items, and a button for the rest.
function someOf(items, limit, show) {
  if (items.length <= limit + 1) return items.map(show);
  const click = (event) => {
    event.stopPropagation();
    event.target.replaceWith(html("span", {}, items.slice(limit).map(show)));
  };
  return [items.slice(0, limit).map(show),
    html("button", { class: "link", click }, `and ${grouped(items.length - limit)} more`)];
}

const chip = (text) => html("code", { class: "node" }, text);
