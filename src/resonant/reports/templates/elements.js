// Users' names only ever become text nodes and attribute values here, never markup.

const byId = (id) => document.getElementById(id);

function filled(node, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(byId("map").namespaceURI, tag), attributes, children);

// An entry of a legend: a colour, or one of the style sheet's marks.
const swatch = (colour, text) => html("span", {}, html("i", { class: "swatch", style: `background:${colour}` }), text);
const mark = (kind, text) => html("span", {}, html("i", { class: `swatch ${kind}` }), text);

// A rule's text with its keywords picked out. Quoted names may hold any word.
const highlighted = (rule) =>
  rule
    .split(/("(?:[^"\\]|\\.)*"|\b(?:IF|THEN|ELSE|NEVER|LET|AND|NOT|IN|TO)\b)/)
    .map((piece, index) => (index % 2 && piece[0] !== '"' ? html("b", {}, piece) : piece));

const brief = (value) => `${Number(value.toPrecision(Math.abs(value) >= 1000 ? 6 : 4))}`;

// The least and the greatest, leaving out what is missing.
function rangeOf(values) {
  const numbers = values.filter(Number.isFinite);
  if (!numbers.length) return [0, 0];
  return [numbers.reduce((a, b) => Math.min(a, b)), numbers.reduce((a, b) => Math.max(a, b))];
}
