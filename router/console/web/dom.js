// Builds elements. A string only ever becomes a text node or an attribute, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodesOf(children));
  return element;
}

// Children may be nested in arrays, and `false` is none.
function nodesOf(children) {
  return children.flat(Infinity).filter((child) => child !== false);
}

// A function among the attributes listens for the event of that name.
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function replace(parent, ...children) {
  parent.replaceChildren(...nodesOf(children));
}

// Like replace, but it changes only what differs, so that a refresh disturbs neither the focus
// nor a selection. The children must have no listeners.
export function refresh(parent, ...children) {
  patchChildren(parent, html("div", {}, children));
}

function patchChildren(shown, wanted) {
  const old = [...shown.childNodes];
  const next = [...wanted.childNodes];
  next.forEach((node, i) => (i < old.length ? patch(old[i], node) : shown.append(node)));
  old.slice(next.length).forEach((node) => node.remove());
}

function patch(shown, wanted) {
  if (shown.nodeName !== wanted.nodeName) {
    shown.replaceWith(wanted);
  } else if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
  } else {
    for (const name of shown.getAttributeNames()) {
      if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    }
    patchChildren(shown, wanted);
  }
}
