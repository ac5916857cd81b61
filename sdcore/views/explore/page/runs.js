// What a run is made from, and how moves of sliders change that.
//
// A run has the `values` of the sliders that were moved, `scenarios` and a `seed`. One that can
// pause also has the time `until` which it has come, and `changes`: the values from each pause on.

import { spaced } from "./common.js";
import { format } from "./numbers.js";

export const plainRun = (panel) =>
  ({ values: new Map(), scenarios: [], seed: panel.seed, until: 0, changes: [] });

export const latest = (run) => run.changes.at(-1)?.[1] ?? run.values;

// In a run that is under way the values apply from now on, in place of any others that were to.
export function change(run, values, fromStart) {
  if (fromStart || !run.until) Object.assign(run, { values, changes: [], until: 0 });
  else run.changes = [...run.changes.filter(([time]) => time < run.until), [run.until, values]];
}

// The values after one slider's move. An undefined value puts it back.
export function withMove(before, { shares, sliders }, name, value) {
  const values = new Map(before), shared = shares.includes(name);
  const rivals = sliders.filter((slider) => slider.rivals.includes(name));
  for (const rival of rivals) values.delete(rival.name);
  if (value === undefined) {
    for (const own of shared ? shares : [name]) values.delete(own);
    return values;
  }
  for (const rival of rivals) if (rival.value) values.set(rival.name, 0);
  if (!shared) return values.set(name, value);
  // The other two parts of the whole keep their proportion, and take what is left.
  const now = (own) => before.get(own) ?? sliders.find((slider) => slider.name === own).value;
  const part = Math.min(1, Math.max(0, value)), rest = 1 - now(name);
  for (const own of shares) values.set(own, (1 - part) * (rest > 1e-6 ? Math.min(1, now(own) / rest) : 1 / 2));
  return values.set(name, part);
}

// The time of each change, with words for it.
export function changeMarks({ values, changes }, sliders) {
  const marks = changes.map(([time, after], at) => {
    const before = changes[at - 1]?.[1] ?? values;
    const differing = sliders.filter(({ name }) => before.get(name) !== after.get(name));
    const words = differing.map(({ name, value }) => `${spaced(name)} = ${format(after.get(name) ?? value)}`);
    return [time, words.join(", ")];
  });
  return marks.filter(([, words]) => words);
}
