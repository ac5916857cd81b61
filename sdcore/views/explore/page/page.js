// The page's state, and the runs that keep its charts in step with it.
//
// A runner answers for the model, from a server or from within the page. It has `run(ask)`,
// `entry(name)` and `diagram(choice)`, and `sliders(ask)` and `settings(ask)` if its panel says so.
// panel.py describes panels, asks and answers.

import { openingState, read, write } from "./address.js";
import { Chart } from "./chart.js";
import { $, element, notify, show, toJson } from "./common.js";
import { change, changeMarks, latest, plainRun, withMove } from "./runs.js";
import { listScenarios } from "./scenarios.js";
import { offerSharing } from "./sharing.js";
import { Sliders } from "./sliders.js";
import { goTo, openStructure } from "./structure.js";
import { summarise } from "./summary.js";

const FAN_DELAY_MS = 150, ADDRESS_DELAY_MS = 120, FRAME_MS = 50, PERIODS_PER_FRAME = 3;

let runner, panel, state;
let drawn = null; // the run in the charts, which is the last one that worked
let listed = null; // what the list of sliders was made for
let edited = false; // the model has changed since the baseline ran, so that cannot run again
let playing = false, running = false, pending = false, fanTimer, addressTimer;
const charts = new Map(); // by name
const baselines = new Map(); // by `baselineKey`
const sliders = new Sliders(move, (name) => panel.variables && goTo(name));

const moved = () => latest(state.run);
const showing = () => (panel.runs > 1 ? state.show : "one");

export function open(...given) {
  const first = !panel;
  [runner, panel] = given;
  panel = { scenarios: [], ticked: [], ...panel };
  document.title = $("title").textContent = panel.title;
  document.querySelector("header").inert = false;
  $("introduction").textContent = panel.introduction;
  $("glossary").replaceChildren(
    ...Object.entries(panel.glossary).map(([term, words]) =>
      element("div", {}, element("dt", {}, term), " ", element("dd", {}, words)),
    ),
  );
  $("opening").hidden = !panel.introduction;
  $("presets").replaceChildren(
    ...panel.presets.map(({ title, values }) =>
      element("button", { onclick: () => setValues(new Map(Object.entries(values)), true) }, title),
    ),
  );
  $("show").replaceChildren(
    new Option("One run", "one"),
    new Option(`One run, and the spread of ${panel.runs}`, "fan"),
    new Option(`The mean and spread of ${panel.runs} runs`, "mean"),
  );
  $("chance").hidden = panel.runs === 1;
  $("transport").hidden = !panel.periods;
  document.body.classList.toggle("pausable", Boolean(panel.periods));
  $("settings").hidden = !panel.settings;
  edited = !first && !panel.periods;
  restore(first ? location.hash.slice(1) : write(state, panel), first ? "The link" : "The page");
  if (panel.variables) openStructure(runner, panel, addChart);
}

// Takes the state from an address, and says what it could not use.
function restore(fragment, source) {
  const skipped = [];
  state = read(fragment, panel, (part) => skipped.push(part));
  if (skipped.length) notify(`${source} had settings that cannot be used: ${skipped.join("; ")}.`);
  listed = null;
  $("seed").value = state.run.seed;
  $("show").value = state.show;
  listScenarios(panel.scenarios, state.run.scenarios, (ticked) => ((state.run.scenarios = ticked), update()));
  update();
}

// One run is under way at a time. Moves that come meanwhile are merged into the next.
export async function update() {
  showControls();
  pending = true;
  if (running) return;
  running = document.body.ariaBusy = true;
  while (pending) {
    pending = false;
    clearTimeout(fanTimer);
    fanTimer = null;
    const message = await redraw().then(() => "", (error) => error.message);
    show("error", message === $("fault").textContent ? "" : message);
    $("charts").classList.toggle("stale", Boolean(message));
    $("pin").disabled = $("play").disabled = Boolean(message);
    if (message && playing) pauseAt(drawn.until);
  }
  running = document.body.ariaBusy = false;
  showControls();
}

function showControls() {
  const ticked = panel.scenarios.filter(({ name }) => state.run.scenarios.includes(name));
  sliders.show({ values: moved(), fixed: new Set(ticked.flatMap(({ fixes }) => fixes)) });
  panel.presets.forEach(({ values }, at) => {
    const own = Object.entries(values), now = moved();
    $("presets").children[at].ariaPressed = own.length === now.size && own.every(([n, v]) => now.get(n) === v);
  });
  $("play").textContent = playing ? "Pause" : state.run.until ? "Continue" : "Run";
  $("clock").value = `${panel.time_units} ${state.run.until}`;
  // Browsers refuse an address that changes with every frame.
  addressTimer ??= setTimeout(writeAddress, ADDRESS_DELAY_MS);
}

function writeAddress() {
  const fragment = write(state, panel);
  addressTimer = null;
  if (fragment !== location.hash.slice(1)) history.replaceState(null, "", `#${fragment}`);
}

// The sliders depend on the sizes of dimensions, which some of them and the scenarios may set.
async function listSliders() {
  const sizes = panel.sliders.filter((slider) => slider.resizes).map(({ name }) => moved().get(name));
  const wanted = toJson([sizes, panel.resizable && state.run.scenarios]), restored = listed === null;
  if (wanted === listed) return;
  if (restored) sliders.list(panel.sliders); // so that a size that is refused can be mended
  const found = panel.resizable ? await runner.sliders(state.run) : panel.sliders;
  if (pending) return; // it may be for other sizes by now
  const known = new Set(found.map(({ name }) => name)), lost = new Set();
  const runs = [state.run, ...(state.pinned && !panel.resizable ? [state.pinned] : [])];
  for (const values of runs.flatMap((run) => [run.values, ...run.changes.map(([, own]) => own)])) {
    for (const name of values.keys()) if (!known.has(name)) values.delete(name), lost.add(name);
  }
  if (lost.size && restored) notify(`These have no slider, so their values are not used: ${[...lost].join(", ")}.`);
  if (panel.resizable) sliders.list(found);
  listed = wanted;
}

// The cards follow `state.charts`.
function listCharts() {
  for (const [name, chart] of charts) {
    if (!state.charts.includes(name)) chart.node.remove(), charts.delete(name);
  }
  for (const name of state.charts.filter((name) => !charts.has(name))) {
    const spec = panel.charts.find((chart) => chart.name === name) ?? { name, lines: panel.lines };
    const chart = new Chart(spec, {
      timeUnits: () => panel.time_units,
      point: (time) => charts.forEach((own) => own.read(time)),
      focus: (label) => charts.forEach((own) => own.draw({ label })),
      inspect: panel.variables && goTo,
      remove: removeChart,
    });
    charts.set(name, chart);
    $("charts").append(chart.node);
  }
  return [...charts.values()];
}

// The answer, with what each of the charts is to show of it.
async function run(ask, shown) {
  const lines = Math.max(1, ...shown.map(({ spec }) => spec.lines)), mean = showing() === "mean";
  const answer = await runner.run({ lines, ...ask, outputs: shown.map(({ spec }) => spec.name) });
  const summaries = answer.series.map((series, at) => series && summarise(answer, series, shown[at].spec, mean));
  return { ...answer, summaries };
}

async function redraw() {
  await listSliders();
  if (pending) return;
  const ask = structuredClone(state.run), shown = listCharts(), mode = showing();
  const fan = mode === "mean" || (mode === "fan" && playing);
  const answer = await run({ ...ask, fan, follow: true }, shown);
  const found = await baselinesOf(shown, ask, answer, mode === "mean");
  const marks = changeMarks(ask, panel.sliders), stop = panel.periods && Math.ceil(ask.until / panel.periods || 1) * panel.periods;
  drawn = ask;
  sliders.show({ following: answer.following });
  shown.forEach((chart, at) => {
    const summary = answer.summaries[at];
    if (!summary) return loseChart(chart.spec.name);
    // A fan that comes later than the lines leaves the old one until then.
    const spread = fan ? { fan: summary } : mode === "one" ? { fan: null } : {};
    chart.draw({ run: summary, baseline: found[at], marks, stop, ...spread });
  });
  explain(answer, fan);
  if (mode === "fan" && !fan) fanTimer = setTimeout(() => drawFans(ask, shown), FAN_DELAY_MS);
}

async function drawFans(ask, shown) {
  const timer = fanTimer;
  const answer = await run({ ...ask, fan: true, idle: true }, shown).catch((error) => {
    if (timer === fanTimer) show("error", error.message);
  });
  if (timer !== fanTimer) return;
  shown.forEach((chart, at) => chart.draw({ fan: answer?.summaries[at] }));
  if (answer) explain(answer, true);
}

// Until a run is pinned, the baseline is the plain model with the same seed.
async function baselinesOf(shown, ask, answer, mean) {
  const baseline = state.pinned ?? (panel.periods ? null : { ...plainRun(panel), seed: ask.seed });
  if (!baseline) return [];
  const key = (chart) => toJson([baseline, mean, chart.spec.name]), same = toJson(baseline) === toJson(ask);
  const lacking = shown.filter((chart) => !baselines.has(key(chart)));
  if (!edited && lacking.length) {
    const excuse = (error) => notify(`The baseline cannot be shown: ${error.message}`);
    const found = same ? answer : await run({ ...baseline, fan: mean }, shown).catch(excuse);
    baselines.clear();
    shown.forEach((chart, at) => baselines.set(key(chart), found?.summaries[at]));
  }
  return same && !edited ? [] : shown.map((chart) => baselines.get(key(chart)));
}

// The line over the charts, which says what they show.
function explain(answer, fanned) {
  const views = [...charts.values()].map((chart) => chart.view);
  const failed = fanned ? panel.runs - (answer.series.find(Boolean)?.runs[0].length ?? panel.runs) : 0;
  const plain = panel.presets.find(({ values }) => !Object.keys(values).length)?.title.toLowerCase();
  const baseline = edited ? "before the model was edited" : state.pinned ? "the pinned run" : (plain ?? "no changes");
  const several = views.some(({ run, fan }) => fan?.fans.length && run.labels.length > 1);
  $("key").textContent = [
    views.some((view) => view.baseline) ? `Dashed lines are the baseline: ${baseline}.` : "",
    showing() === "one" ? "" : `Bands hold the middle 50% and 90% of the runs${several ? ", for the line that you choose in a legend" : ""}.`,
    failed ? `${failed} of the runs failed, and are left out.` : "",
    answer.stopped && `${answer.stopped[0].toUpperCase()}${answer.stopped.slice(1)}.`,
  ].filter(Boolean).join(" ") || "Move a control to compare its effect with this run.";
}

function addChart(name) {
  if (!state.charts.includes(name)) state.charts.push(name);
  update().then(() => charts.get(name)?.node.scrollIntoView({ block: "nearest" }));
}

function removeChart(name) {
  state.charts = state.charts.filter((other) => other !== name);
  $("main").focus({ preventScroll: true });
  update();
}

// If no chart would be left, the model's own come back.
function loseChart(name) {
  notify(`There is no '${name}' to chart.`);
  panel.charts = panel.charts.filter((chart) => chart.name !== name);
  state.charts = state.charts.filter((other) => other !== name);
  if (!state.charts.length) state.charts = openingState(panel).charts;
  pending = true;
}

function move(slider, value) {
  setValues(withMove(moved(), panel, slider.name, value), slider.restarts);
}

function setValues(values, fromStart) {
  change(state.run, values, fromStart);
  update();
}

// A run never gets past a period that failed, so that what is wrong there can be put right.
function pauseAt(until) {
  const { run } = state;
  playing = false;
  run.until = Math.min(run.until, Math.max(until, run.changes.at(-1)?.[0] ?? 0));
}

function tick() {
  if (!playing || running) return;
  const { run } = state, end = (Math.floor(run.until / panel.periods) + 1) * panel.periods;
  run.until = Math.min(end, run.until + PERIODS_PER_FRAME);
  update().then(() => run.until === end && ((playing = false), showControls()));
}

function rebase(pinned) {
  state.pinned = pinned;
  edited = false;
  baselines.clear();
}

$("skip").onclick = () => $("main").focus();
$("notice").querySelector("button").onclick = () => (($("notice").hidden = true), $("main").focus());
$("show").onchange = () => ((state.show = $("show").value), update());
$("seed").onchange = () => {
  if (/^\d{1,15}$/.test($("seed").value)) state.run.seed = $("seed").valueAsNumber;
  $("seed").value = state.run.seed;
  setValues(moved(), true);
};
$("restart").onclick = () => setValues(moved(), true);
$("play").onclick = () => ((playing = !playing), update());
$("pin").onclick = () => (rebase(drawn), update());
$("reset").onclick = () => {
  rebase(null);
  restore(write({ ...state, run: { ...plainRun(panel), seed: state.run.seed } }, panel));
};
offerSharing(() => {
  writeAddress();
  const specs = [...charts.values()].map(({ spec }) => spec);
  return { runner, panel, run: state.run, specs, mean: showing() === "mean" };
});
onhashchange = () => {
  $("notice").hidden = true;
  rebase(null);
  restore(location.hash.slice(1), "The link");
};
setInterval(tick, FRAME_MS);
