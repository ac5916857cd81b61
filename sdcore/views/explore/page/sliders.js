// The list of parameters, each with a slider, a switch, a radio button, or a box for a number or a date.

import { $, arrange, doc, element, faint, plainButton, spaced, units } from "./common.js";
import { isoDate, rounded } from "./numbers.js";
import { search } from "./search.js";

const FEW = 8; // which need no search box
const UNFOLDED = 30; // past which groups start folded, once there are a few sliders above them
const LISTED = 200; // of one group or search; the rest are reached by searching
const TOGGLES = { switch: { type: "checkbox", role: "switch" }, radio: { type: "radio" } };

export class Sliders {
  // `move` takes a slider and a value, or undefined to put it back. `inspect` takes a variable.
  constructor(move, inspect) {
    Object.assign(this, { move, inspect, rows: new Map(), folds: new Map() });
    this.state = { values: new Map(), following: new Map(), fixed: new Set() };
    $("search").oninput = () => this.list(this.sliders);
  }

  // The slider of a computed parameter is `following` the run until it has a value of its own.
  show(state) {
    Object.assign(this.state, state);
    for (const { display } of this.rows.values()) display();
  }

  list(sliders) {
    const query = $("search").value.trim(), groups = Map.groupBy(sliders, (slider) => slider.group);
    this.sliders = sliders;
    $("search").hidden = sliders.length <= FEW && !query;
    if (query || groups.size < 2) arrange($("sliders"), this.nodes(query ? search(sliders, query) : sliders));
    else arrange($("sliders"), [...groups].map((group) => this.fold(...group)));
  }

  nodes(members) {
    const shown = members.filter(({ name }, at) => at < LISTED || this.state.values.has(name));
    const nodes = shown.map((slider) => {
      const kept = this.rows.get(slider.name);
      const row = JSON.stringify(kept?.slider) === JSON.stringify(slider) ? kept : this.row(slider);
      this.rows.set(slider.name, row);
      row.display();
      return row.node;
    });
    const rest = members.length - shown.length;
    const note = rest ? `Search to reach ${rest} more.` : shown.length ? "" : "No parameters found.";
    return note ? [...nodes, element("p", { className: "control" }, faint(note))] : nodes;
  }

  // A group's rows are made only when it is open.
  fold(group, members) {
    const open = this.sliders.length <= UNFOLDED || this.sliders.indexOf(members[0]) < FEW / 2;
    const node = this.folds.get(group) ?? element("details", { open }, element("summary", {}, spaced(group) || "Other"));
    this.folds.set(group, node);
    node.open ||= members.some(({ name }) => this.state.values.has(name));
    node.ontoggle = () => arrange(node, [node.firstChild, ...(node.open ? this.nodes(members) : [])]);
    node.ontoggle();
    return node;
  }

  row(slider) {
    const { name, kind, step } = slider, ariaLabel = name;
    const box = kind in TOGGLES ? toggle(TOGGLES[kind]) : slider.calendar ? dateBox(slider) : numberBox();
    const range = element("input", { type: "range", step, ariaLabel });
    const back = () => (this.move(slider, undefined), box.input.focus());
    const undo = plainButton("↺", back, { className: "plain undo", ariaLabel: `Put back ${name}` });
    // The keyboard reaches equations through the search for variables, with far fewer stops.
    const label = plainButton(spaced(name), () => this.inspect(slider.variable), { tabIndex: -1 });
    label.append(" ", units(slider.units));
    const lines = kind === "slider" ? [[label, undo], [range, box.input]] : [[label, undo, box.input]];
    const bars = lines.map((parts) => element("div", { className: "bar" }, ...parts));
    const node = element("div", { className: `control ${kind}` }, ...bars, doc(slider.doc));
    // A date changes with each digit that is typed, so it counts only when it is entered or left.
    let typing = false;
    const enter = () => ((typing = false), set(box.read()));
    Object.assign(box.input, {
      ariaLabel,
      onchange: () => typing || enter(),
      onkeydown: ({ key }) => {
        if (slider.calendar && /^\d$/.test(key)) typing = true;
        else if (typing && key === "Enter") enter();
      },
      onblur: () => typing && enter(),
    });
    range.oninput = () => set(range.valueAsNumber);

    let shown;
    const set = (value) => {
      const { following } = this.state;
      const resting = !Number.isFinite(value) || (value === slider.value && !following.has(name));
      shown = undefined;
      this.move(slider, resting ? undefined : value);
    };
    const display = () => {
      const { values, following, fixed } = this.state;
      const value = values.get(name) ?? following.get(name) ?? slider.value;
      node.classList.toggle("moved", values.has(name));
      range.disabled = box.input.disabled = fixed.has(name);
      node.title = fixed.has(name) ? "A scenario that is ticked sets this" : "";
      if (value === shown) return; // so that what is being typed stays
      shown = value;
      // A value may lie outside the range, which then stretches to it.
      const stretch = value === slider.value ? slider.low : value;
      const below = Math.max(0, Math.ceil((slider.low - stretch) / step));
      range.min = Math.min(range.min || slider.low, rounded(slider.low - below * step, 14));
      range.max = Math.max(range.max || slider.high, stretch);
      range.value = value;
      box.write(value);
      range.ariaValueText = box.input.value;
    };
    return { slider, node, display };
  }
}

function toggle(properties) {
  const input = element("input", properties);
  const write = (value) => Object.assign(input, { checked: value !== 0 });
  return { input, read: () => Number(input.checked), write };
}

function numberBox() {
  const input = element("input", { type: "number", step: "any", className: "value" });
  const write = (value) => {
    const short = rounded(value, 6);
    input.value = Math.abs(short) >= 1e7 ? short.toExponential() : short;
  };
  return { input, read: () => input.valueAsNumber, write };
}

function dateBox({ calendar: [times, dates], value, low, step }) {
  const dateOf = (time) => Math.round(interpolate(time, times, dates) / 1000) * 1000;
  const days = [value, low, low + step].every((time) => dateOf(time) % 86_400_000 === 0);
  const input = element("input", { type: days ? "date" : "datetime-local", className: "value" });
  const write = (time) => (input.value = isoDate(dateOf(time)).slice(0, days ? -9 : -3));
  return { input, read: () => rounded(interpolate(input.valueAsNumber, dates, times), 15), write };
}

function interpolate(x, xs, ys) {
  const at = Math.min(xs.length - 2, Math.max(0, xs.findLastIndex((knot) => knot <= x)));
  return ys[at] + ((x - xs[at]) * (ys[at + 1] - ys[at])) / (xs[at + 1] - xs[at]);
}
