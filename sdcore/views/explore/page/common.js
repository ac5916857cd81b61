// What every part of the page uses. Text from a model enters only as text nodes.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function shape(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// As `replaceChildren`, but a child that stays is not touched, and so keeps a drag or the focus.
export function arrange(parent, children) {
  const kept = new Set(children);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  children.forEach((child, at) => child === parent.children[at] || parent.insertBefore(child, parent.children[at]));
}

export const faint = (text) => element("span", { className: "faint" }, text);

export const doc = (text) => (text ? element("p", { className: "doc", title: text }, text) : "");

export const units = (text) => faint(/^(1|dmnl|dimensionless|unitless)$/i.test(text) ? "" : text);

export const spaced = (name) => name.replaceAll("_", " ");

export const plainButton = (text, onclick, properties = {}) =>
  element("button", { className: "plain", onclick, ...properties }, text);

export function show(id, message) {
  if ($(id).textContent === message) return;
  $(id).textContent = message;
  $(id).hidden = !message;
}

// It stays, with any that follow it, until it is dismissed.
export function notify(message) {
  const text = $("notice").querySelector("p");
  text.textContent = $("notice").hidden ? message : `${text.textContent}\n${message}`;
  $("notice").hidden = false;
}

export function bytes(base64) {
  const letters = atob(base64), found = new Uint8Array(letters.length);
  for (let at = 0; at < found.length; at++) found[at] = letters.charCodeAt(at);
  return found;
}

export const toJson = (data) =>
  JSON.stringify(data, (_, value) => (value instanceof Map ? Object.fromEntries(value) : value));
