"use strict";
// Users' and models' text enters the page only through `el`, as text nodes and attribute values.
const byId = (id) => document.getElementById(id);

// Children may be nested lists. Those that are null or false are left out.
const nodes = (children) => children.flat(Infinity).filter((child) => child !== false && child != null);
const fill = (node, ...children) => node.replaceChildren(...nodes(children));

function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  fill(node, children);
  return node;
}

const quiet = (...words) => el("span", { class: "quiet" }, words);
const count = (n) => n.toLocaleString("en");
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const signed = (x) => (x < 0 ? `−${-x}` : `${x}`);
const joined = (parts, between = ", ") => parts.flatMap((part, n) => (n ? [between, part] : [part]));
const chanceInWords = (p) => (p > 0.99 ? "over 99%" : p < 0.01 ? "under 1%" : `${Math.round(100 * p)}%`);

function ordinal(n) {
  const endings = { one: "st", two: "nd", few: "rd", other: "th" };
  return count(n) + endings[new Intl.PluralRules("en", { type: "ordinal" }).select(n)];
}

// Estimates with their intervals, each as [value, lower, upper], on a track from `low` to `high`.
function track(low, high, ...estimates) {
  const at = (x) => (100 * Math.min(1, Math.max(0, (x - low) / (high - low || 1)))).toFixed(1);
  const marks = estimates.map(([x, lower, upper], n) => [
    el("i", { class: n > 0 && "second", style: `left:${at(lower)}%;right:${100 - at(upper)}%` }),
    el("b", { class: n > 0 && "second", style: `left:${at(x)}%` }),
  ]);
  return el("span", { class: estimates.length > 1 ? "track two" : "track", "aria-hidden": "true" }, marks);
}

function saveFile(name, type, ...parts) {
  el("a", { href: URL.createObjectURL(new Blob(parts, { type })), download: name }).click();
}

// A browser may refuse storage, to a private window or a previewed attachment. The page works without it.
function ifAllowed(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

const noteInHistory = (facts, url) => ifAllowed(() => history.replaceState({ ...history.state, ...facts }, "", url));
