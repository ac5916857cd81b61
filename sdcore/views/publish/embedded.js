// The runner of a published page, which has the model in workers. page.py packs what it reads.

import { $, bytes, show } from "../explore/page/common.js";
import { open } from "../explore/page/page.js";

const MOST_WORKERS = 6;

function unpack(id) {
  const packed = new Response(bytes($(id).textContent)).body;
  return new Response(packed.pipeThrough(new DecompressionStream("gzip"))).json();
}

// A worker, as a function from a task to its outcome.
function hire(script, sources) {
  const worker = new Worker(script), waiting = new Map();
  let asked = 0;
  worker.postMessage({ sources });
  worker.onerror = ({ message }) => refuse(message ?? "it may not start a worker here");
  worker.onmessage = ({ data: { id, outcome, error } }) => {
    const [resolve, reject] = waiting.get(id);
    waiting.delete(id);
    if (outcome) resolve(outcome);
    else reject(new Error(error));
  };
  return (task) =>
    new Promise((...ends) => {
      waiting.set(++asked, ends);
      worker.postMessage({ id: asked, task });
    });
}

// The outcomes of several workers as one answer, which goes as far as the longest run.
function merged(outcomes) {
  const [first] = outcomes, rows = Math.max(...outcomes.map(({ reached }) => reached));
  const runs = (at, line) => outcomes.flatMap(({ series }) => series[at].runs[line].map((run) => run.subarray(0, rows)));
  const series = first.series.map((own, at) => own && { ...own, runs: own.labels.map((_, line) => runs(at, line)) });
  return { ...first, time: first.time.subarray(0, rows), dates: first.dates?.subarray(0, rows), series };
}

async function start() {
  const { panel, sources, worker } = await unpack("model-data");
  const script = URL.createObjectURL(new Blob([worker], { type: "text/javascript" }));
  const count = Math.min(panel.runs, navigator.hardwareConcurrency ?? 1, MOST_WORKERS);
  const workers = Array.from({ length: count }, () => hire(script, sources));
  let unpacked;
  const structure = () => (unpacked ??= unpack("structure-data"));
  const runner = {
    // A fan's runs are shared out. The others get none of a single run, but learn that it is newer.
    async run(ask) {
      const runs = ask.fan ? panel.runs : 1, edge = (at) => Math.ceil((at * runs) / count);
      return merged(await Promise.all(workers.map((work, at) => work({ ...ask, from: edge(at), to: edge(at + 1) }))));
    },
    async entry(name) {
      const { entries } = await structure(), stem = name.replace(/\[[^[]*\]$/, "");
      const found = entries.find((entry) => entry.name === name) ?? entries.find((entry) => entry.name === stem);
      if (!found) throw new Error(`There is no variable '${name}'.`);
      return found;
    },
    async diagram(choice) {
      const [[kind, title]] = Object.entries(choice);
      return (await structure())[kind][title];
    },
  };
  open(runner, panel);
}

const refuse = (reason) => show("fault", `This browser cannot run the page's model: ${reason}`);

start().catch((error) => refuse(error.message));
