// The diagram, and the equation of the variable that was clicked.

import { $, element, faint, plainButton, spaced } from "./common.js";
import { search } from "./search.js";

const LEGIBLE = 10.5; // pixels; a drawing scrolls sooner than have smaller names
const FOUND = 12;
let runner, panel, addChart, choices = [], chosen = "", zoom = 1;

export async function openStructure(...given) {
  [runner, panel, addChart] = given;
  const shown = JSON.stringify(choices[$("pages").selectedIndex]);
  choices = [...panel.views.map((view) => ({ view })), ...panel.layouts.map((group) => ({ group }))];
  const options = (label, titles) =>
    titles.length ? element("optgroup", { label }, ...titles.map((title) => new Option(title))) : "";
  $("pages").replaceChildren(
    options("The author's views", panel.views),
    options("Automatic layouts", panel.layouts),
    panel.around ? new Option("Around the chosen variable") : "",
  );
  $("pages").selectedIndex = Math.max(0, choices.findIndex((c) => JSON.stringify(c) === shown));
  $("structure").hidden = false;
  const candidates = [chosen, panel.charts[0]?.name, panel.variables[0]];
  await inspect(candidates.find((name) => panel.variables.includes(name)));
  if (choices[$("pages").selectedIndex]) await drawDiagram();
}

async function drawDiagram() {
  const index = $("pages").selectedIndex, centre = chosen;
  const drawing = await runner.diagram(choices[index] ?? { around: centre }).then(
    (svg) => new DOMParser().parseFromString(svg, "image/svg+xml").documentElement,
    (error) => faint(error.message),
  );
  if (index !== $("pages").selectedIndex || (!choices[index] && centre !== chosen)) return;
  $("drawing").replaceChildren(drawing);
  if (!drawing.viewBox) return;
  const sizes = [...drawing.querySelectorAll("[data-name] text")].map((name) => Number(name.getAttribute("font-size")));
  const usual = sizes.sort((a, b) => a - b)[sizes.length >> 1] ?? LEGIBLE;
  setZoom(Math.max(LEGIBLE / usual, fitting()));
  highlight();
  // The middle of a large drawing may be blank.
  const parts = drawing.querySelectorAll(drawing.querySelector(".stock") ? ".stock" : "text");
  bringToMiddle((choices[index] ? parts[parts.length >> 1] : drawing.querySelector(".chosen")) ?? drawing);
}

function fitting() {
  const room = $("drawing"), { width, height } = room.querySelector("svg")?.viewBox.baseVal ?? {};
  return Math.min(1.1, (room.offsetWidth - 2) / width, (room.offsetHeight - 2) / height);
}

function bringToMiddle(part) {
  const [own, room] = [part, $("drawing")].map((node) => node.getBoundingClientRect());
  $("drawing").scrollBy(own.x - room.x + (own.width - room.width) / 2, own.y - room.y + (own.height - room.height) / 2);
}

// What is in the middle stays there.
function setZoom(scale) {
  const room = $("drawing"), svg = room.querySelector("svg");
  if (!svg) return;
  const x = (room.scrollLeft + room.clientWidth / 2) / room.scrollWidth;
  const y = (room.scrollTop + room.clientHeight / 2) / room.scrollHeight;
  zoom = scale;
  svg.style.width = `${svg.viewBox.baseVal.width * zoom}px`;
  svg.style.height = `${svg.viewBox.baseVal.height * zoom}px`;
  room.scrollTo(x * room.scrollWidth - room.clientWidth / 2, y * room.scrollHeight - room.clientHeight / 2);
}

function highlight() {
  for (const part of $("drawing").querySelectorAll("[data-name]")) {
    part.classList.toggle("chosen", part.dataset.name === chosen);
  }
}

export async function inspect(name) {
  let entry;
  try {
    entry = await runner.entry(name);
  } catch (error) {
    return $("entry").replaceChildren(element("p", {}, faint(error.message)));
  }
  chosen = entry.name;
  const title = entry.dims.length ? `${entry.name}[${entry.dims.join(", ")}]` : entry.name;
  const heading = element("div", { className: "bar" }, element("h2", {}, title));
  // A name with elements, such as inventory[north], charts only those.
  const onclick = () => addChart(name.endsWith("]") ? name : entry.name);
  if (panel.outputs.includes(entry.name)) heading.append(element("button", { id: "chart", onclick }, "Chart"));
  const list = (label, names) => {
    const properties = { className: `names ${label.toLowerCase()}` };
    return names.length ? element("div", properties, element("h3", {}, label), ...names.map(link)) : "";
  };
  $("entry").replaceChildren(
    heading,
    element("p", {}, faint([entry.kind, entry.units, entry.range].filter(Boolean).join(" · "))),
    entry.equation && element("pre", {}, entry.equation),
    entry.doc && element("p", {}, entry.doc),
    list("Causes", entry.causes),
    list("Uses", entry.uses),
  );
  highlight();
  if (!choices[$("pages").selectedIndex]) await drawDiagram();
}

// The button that was pressed goes, so the entry takes the keyboard's focus.
export async function goTo(name) {
  $("found").replaceChildren();
  await inspect(name);
  $("entry").focus();
  const part = $("drawing").querySelector(".chosen");
  if (part) bringToMiddle(part);
}

const link = (name) => plainButton(spaced(name), () => goTo(name));

const matches = (query) =>
  query.trim() ? search(panel.variables.map((name) => ({ name })), query).map(({ name }) => name) : [];

$("pages").onchange = drawDiagram;
$("structure").onfullscreenchange = drawDiagram;
$("expand").onclick = () =>
  document.fullscreenElement ? document.exitFullscreen() : $("structure").requestFullscreen();
$("larger").onclick = () => setZoom(zoom * 1.25);
$("smaller").onclick = () => setZoom(zoom / 1.25);
$("fit").onclick = () => setZoom(fitting());
$("find").oninput = () => $("found").replaceChildren(...matches($("find").value).slice(0, FOUND).map(link));
$("find").onkeydown = ({ key, target: { value } }) => {
  if (key === "Enter" && value.trim()) goTo(matches(value)[0] ?? value.trim());
};
$("drawing").onclick = ({ target }) => {
  const name = target.closest("[data-name]")?.dataset.name;
  if (name) inspect(name);
};
$("drawing").onpointermove = ({ buttons, pointerType, movementX, movementY }) => {
  if (buttons === 1 && pointerType === "mouse") $("drawing").scrollBy(-movementX, -movementY);
};
