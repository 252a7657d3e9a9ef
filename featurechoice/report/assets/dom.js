"use strict";
// Users' and models' text enters the page only through `el`, as text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const indexOf = new Map(data.ids.map((id, i) => [id, i]));
const grouped = new Set(data.groups).size > 1;
const Z = 1.96;

function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function itemLink(i) {
  const link = el("button", { className: "link" }, data.ids[i]);
  link.dataset.item = data.ids[i];
  return link;
}

const fixed = (x, digits = 1) => (x === null ? "" : (Number(x.toFixed(digits)) + 0).toFixed(digits));
const bounds = (lower, upper) => el("span", { className: "quiet" }, ` (${lower} to ${upper})`);
const withInterval = (x, lower, upper, digits = 1) =>
  el("span", {}, fixed(x, digits), bounds(fixed(lower, digits), fixed(upper, digits)));

// An interval on a track from -reach to reach.
function bar(x, lower, upper, reach) {
  const at = (value) => 50 + 49 * Math.max(-1, Math.min(1, value / reach));
  const range = el("i", { style: `left:${at(lower)}%;width:${at(upper) - at(lower)}%` });
  return el("span", { className: "bar" }, range, el("b", { style: `left:${at(x)}%` }));
}

function plainTable(headings, rows) {
  const head = el("tr", {}, ...headings.map((heading) => el("th", { scope: "col" }, heading)));
  return el("div", { className: "scroll" }, el("table", {}, el("thead", {}, head), el("tbody", {}, ...rows)));
}

const row = (properties, ...cells) => el("tr", properties, ...cells.map((cell) => el("td", {}, cell)));
const textOf = (i) => el("div", { className: "text" }, data.texts[i] || "The text is not in this run.");
