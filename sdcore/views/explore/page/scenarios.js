// The list of scenarios. Those that are ticked are made in its order.

import { $, doc, element, spaced } from "./common.js";

// `changed` is given the names of those that are ticked.
export function listScenarios(scenarios, ticked, changed) {
  const onchange = () => changed(boxes.filter((box) => box.checked).map((box) => box.value));
  const boxes = scenarios.map(({ name }) =>
    element("input", { type: "checkbox", value: name, checked: ticked.includes(name), onchange }),
  );
  const rows = scenarios.map((scenario, at) => {
    const words = element("div", {}, spaced(scenario.name), doc(scenario.doc));
    return element("label", { title: scenario.text }, boxes[at], words);
  });
  $("scenarios").replaceChildren(rows.length ? element("h3", {}, "Scenarios") : "", ...rows);
}
