// A chart's card: its title, its picture, and a legend that reads values off it.

import { doc, element, faint, plainButton, shape, spaced, units } from "./common.js";
import { along, colour, onTriangle, overTime } from "./drawing.js";
import { date, format, rounded } from "./numbers.js";

const LONG_LABEL = 15; // letters, past which a legend has one column

export class Chart {
  // The page's `point` takes a time or null, and its `focus` a label. All charts share both.
  constructor(spec, page) {
    const title = spec.title || spaced(spec.name);
    Object.assign(this, { spec, page, view: {}, units: element("span"), when: doc(" "), time: null });
    this.svg = shape("svg", { "aria-hidden": true });
    this.cursor = shape("g");
    this.plot = element("div", { className: "plot", role: "img", ariaLabel: title }, this.svg);
    this.legend = element("div", { className: "legend" });
    Object.assign(this.when, { className: "doc when", title: "" });
    const name = page.inspect ? plainButton(title, () => page.inspect(spec.name), { tabIndex: -1 }) : title;
    const close = { className: "plain close", ariaLabel: `Remove the chart of ${title}` };
    const heading = element("div", { className: "bar" }, element("h2", {}, name, " ", this.units));
    if (page.inspect) heading.append(plainButton("×", () => page.remove(spec.name), close));
    const className = spec.triangle ? "card chart triangle" : "card chart";
    this.node = element("div", { className }, heading, doc(spec.doc), this.plot, this.legend, this.when);
    this.node.dataset.name = spec.name;
    new ResizeObserver(([{ contentRect }]) => ((this.size = contentRect), this.paint())).observe(this.plot);
    if (spec.triangle) return;
    Object.assign(this.plot, {
      tabIndex: 0,
      role: "group",
      ariaLabel: `${title}; the arrow keys move through time`,
      onpointermove: ({ clientX }) => page.point(this.picture?.timeAt(clientX - this.plot.getBoundingClientRect().x)),
      onpointerleave: () => page.point(null),
      onblur: () => page.point(null),
      onkeydown: (event) => this.step(event),
    });
  }

  // Parts that are not given stay as they were.
  draw(parts) {
    const before = this.view.run;
    const { run, fan, label } = Object.assign(this.view, parts);
    if (!run) return;
    this.view.focus = Math.max(0, run.labels.indexOf(label));
    if (run.units !== before?.units) this.units.replaceChildren(units(run.units));
    const choosable = run.labels.length > 1 && Boolean(fan?.fans.length);
    const form = JSON.stringify([run.labels, choosable]);
    if (form !== this.form) this.listLines(run.labels, choosable);
    this.form = form;
    this.paint();
  }

  // Fans of several colours would merge into grey, so the legend chooses the line that has one.
  listLines(labels, choosable) {
    const { triangle } = this.spec;
    const names = triangle ? labels.filter((_, at) => at % 3 === 0).map((l) => l.replace(/,?[^,]*$/, "")) : labels;
    this.keys = names.map((label, at) => {
      const node = choosable
        ? plainButton("", () => this.page.focus(label), { title: `Show the fan of ${label}` })
        : element("span", { title: label });
      const swatch = element("i"), value = element("data"), baseline = faint("");
      swatch.style.background = colour(at);
      node.append(swatch, label && element("span", { className: "label" }, spaced(label)), value, baseline);
      node.hidden = triangle && !label;
      return { node, value, baseline, choosable };
    });
    this.legend.replaceChildren(...this.keys.map(({ node }) => node));
    this.legend.classList.toggle("single", names.length === 1);
    this.legend.classList.toggle("long", names.some((label) => (label + (this.spec.zero ?? "")).length > LONG_LABEL));
  }

  paint() {
    if (!this.view.run) return;
    if (this.size?.width) {
      this.picture = (this.spec.triangle ? onTriangle : overTime)(this.view, this.size.width, this.size.height);
      this.svg.replaceChildren(...this.picture.shapes, this.cursor);
    }
    this.read(this.time);
  }

  // The legend gives the values at the saved time that is nearest, or else at the end.
  read(time) {
    const { run, baseline, focus } = this.view;
    this.time = time ?? null;
    if (!run || this.spec.triangle) return;
    const row = this.row(), now = run.time[row];
    const spell = (value) => (Number.isNaN(value) && this.spec.zero) || format(value);
    this.keys.forEach((key, at) => {
      Object.assign(key.value, { value: run.lines[at][row], textContent: spell(run.lines[at][row]) });
      const before = this.keys.length === 1 ? baseline?.lines[0][baseline.time.indexOf(now)] : undefined;
      key.baseline.textContent = before === undefined ? "" : `baseline ${spell(before)}`;
      key.baseline.hidden = before === undefined;
      if (key.choosable) key.node.ariaPressed = at === focus;
    });
    const unit = this.page.timeUnits() || "time", count = rounded(now, 10);
    const when = run.dates ? `on ${date(run.dates[row])}` : /s$/i.test(unit) ? `at ${count} ${unit}` : `at ${unit} ${count}`;
    this.when.textContent = when + (run.omitted ? `, and ${run.omitted} more elements` : "");
    this.cursor.replaceChildren(...(this.time === null ? [] : (this.picture?.cursor(row) ?? [])));
  }

  row() {
    const times = along(this.view.run);
    const after = this.time === null ? -1 : times.findIndex((saved) => saved >= this.time);
    if (after < 0) return times.length - 1;
    return after && this.time - times[after - 1] < times[after] - this.time ? after - 1 : after;
  }

  step(event) {
    if (!this.view.run) return;
    const times = along(this.view.run), last = times.length - 1, tenth = Math.ceil(last / 10);
    const moves = { ArrowLeft: -1, ArrowRight: 1, PageUp: tenth, PageDown: -tenth, Home: -last, End: last };
    if (!(event.key in moves)) return;
    event.preventDefault();
    this.page.point(times[Math.max(0, Math.min(last, this.row() + moves[event.key]))]);
  }
}
