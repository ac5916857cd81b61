// The runner of a published page, which has the model in a worker. page.py packs what it reads.

import { $, bytes, show } from "../explore/page/common.js";
import { open } from "../explore/page/page.js";

function unpack(id) {
  const packed = new Response(bytes($(id).textContent)).body;
  return new Response(packed.pipeThrough(new DecompressionStream("gzip"))).json();
}

async function start() {
  const { panel, sources, worker: source } = await unpack("model-data");
  const worker = new Worker(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
  const waiting = new Map();
  let asked = 0, unpacked;
  worker.postMessage({ sources });
  worker.onerror = ({ message }) => refuse(message ?? "it may not start a worker here");
  worker.onmessage = ({ data: { id, answer, error } }) => {
    const [resolve, reject] = waiting.get(id);
    waiting.delete(id);
    if (answer) resolve(answer);
    else reject(new Error(error));
  };
  const structure = () => (unpacked ??= unpack("structure-data"));
  const runner = {
    run: (ask) =>
      new Promise((...ends) => {
        waiting.set(++asked, ends);
        worker.postMessage({ id: asked, ask });
      }),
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
