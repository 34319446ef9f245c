// Users' names only ever become text nodes and attribute values here, never markup.

const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(byId("map").namespaceURI, tag), attributes, children);

const swatch = (colour) => html("i", { class: "swatch", style: `background:${colour}` });

// A rule's text with its keywords picked out. Quoted names may hold any word.
const highlighted = (rule) =>
  rule
    .split(/("(?:[^"\\]|\\.)*"|\b(?:IF|THEN|ELSE|NEVER|AND|NOT|IN|TO)\b)/)
    .map((piece, index) => (index % 2 && piece[0] !== '"' ? html("b", {}, piece) : piece));
