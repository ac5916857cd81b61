// The page's state as the fragment of its address, so that a link shares a run.

import { plainRun } from "./runs.js";

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const PLAIN = "plain"; // marks a state without settings, since no fragment means the opening one

export const openingState = (panel) => ({
  run: { ...plainRun(panel), values: new Map(Object.entries(panel.opening)), scenarios: panel.ticked },
  pinned: null,
  show: panel.show,
  charts: panel.charts.map((chart) => chart.name),
});

const query = (pairs) => new URLSearchParams(pairs).toString();
const valuePairs = (values) => [...values].map(([name, value]) => [`set.${name}`, value]);

const runPairs = (run, panel) => [
  ...valuePairs(run.values),
  ...run.scenarios.map((name) => ["scenario", name]),
  ...(run.seed === panel.seed ? [] : [["seed", run.seed]]),
  ...run.changes.map(([time, values]) => [`from.${time}`, query(valuePairs(values))]),
  ...(run.until ? [["until", run.until]] : []),
];

export function write(state, panel) {
  const opening = openingState(panel), pairs = runPairs(state.run, panel);
  if (state.pinned) pairs.push(["baseline", query(runPairs(state.pinned, panel))]);
  if (state.show !== opening.show) pairs.push(["show", state.show]);
  if (JSON.stringify(state.charts) !== JSON.stringify(opening.charts)) {
    pairs.push(...(state.charts.length ? state.charts : [""]).map((name) => ["chart", name]));
  }
  return query(pairs) || (runPairs(opening.run, panel).length ? PLAIN : "");
}

// `skip` is told of each part that cannot be used. Sliders and charts are checked when they run.
export function read(fragment, panel, skip) {
  const state = openingState(panel), charts = [];
  if (!fragment) return state;
  const other = (name, text) => skip(text ? `${name}=${text}` : name);
  state.run = readRun(fragment, panel, skip, (name, text) => {
    if (name === "baseline") state.pinned = readRun(text, panel, skip, other);
    else if (name === "show" && ["one", "fan", "mean"].includes(text)) state.show = text;
    else if (name === "chart") charts.push(text);
    else if (name !== PLAIN) other(name, text);
  });
  if (charts.length) state.charts = [...new Set(charts.filter(Boolean))];
  return state;
}

function readRun(text, panel, skip, other) {
  const run = plainRun(panel), ticked = new Set(), whole = /^\d{1,15}$/;
  for (const [name, value] of new URLSearchParams(text)) {
    if (name.startsWith("set.")) {
      if (NUMBER.test(value) && Number.isFinite(Number(value))) run.values.set(name.slice(4), Number(value));
      else skip(`the value '${value}' for ${name.slice(4)}`);
    } else if (name === "scenario") {
      if (panel.scenarios.some((scenario) => scenario.name === value)) ticked.add(value);
      else skip(`the scenario '${value}'`);
    } else if (name === "seed" && whole.test(value)) run.seed = Number(value);
    else if (panel.periods && name === "until" && whole.test(value)) run.until = Number(value);
    else if (panel.periods && /^from\.\d{1,15}$/.test(name)) {
      run.changes.push([Number(name.slice(5)), readRun(value, panel, skip, other).values]);
    } else other(name, value);
  }
  run.scenarios = panel.scenarios.map(({ name }) => name).filter((name) => ticked.has(name));
  run.changes.sort(([a], [b]) => a - b);
  run.until = Math.max(run.until, run.changes.at(-1)?.[0] ?? 0);
  return run;
}
