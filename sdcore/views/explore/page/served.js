// The runner of `sdcore explore`, which asks the server.

import { bytes, show, toJson } from "./common.js";
import { open, update } from "./page.js";

const POLL_MS = 500;
let version, lost = false;

async function call(name, body) {
  const response = await fetch(`api/${name}`, { method: "POST", body: toJson(body) }).catch(() => {
    lost = true;
    throw new Error("The server does not answer. The page goes on from here when it is back.");
  });
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const unpack = (text) => text && new Float64Array(bytes(text).buffer);
const split = (values, count) =>
  Array.from({ length: count }, (_, at) => values.subarray((at * values.length) / count, ((at + 1) * values.length) / count));

const runner = {
  async run(ask) {
    const answer = await call("run", ask);
    const series = answer.series.map(
      (own) => own && { ...own, runs: split(unpack(own.values), own.labels.length).map((all) => split(all, own.runs)) },
    );
    const following = new Map(Object.entries(answer.following));
    return { ...answer, time: unpack(answer.time), dates: unpack(answer.dates), series, following };
  },
  sliders: async (ask) => (await call("sliders", ask)).sliders,
  settings: async (ask) => (await call("settings", ask)).text,
  entry: (name) => call("variable", { name }),
  diagram: async (choice) => (await call("diagram", choice)).svg,
};

async function poll() {
  try {
    const state = await call("state", { version });
    show("fault", state.fault && `${state.fault}\n\nThe page shows the last version that loaded.`);
    version = state.version;
    if (state.panel) open(runner, state.panel);
    else if (lost) update();
    lost = false;
  } catch (error) {
    show("error", "");
    show("fault", error.message);
  }
  setTimeout(poll, POLL_MS);
}

poll();
