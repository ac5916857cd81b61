// The menu that shares a run: as a link, as a table, or as settings.

import { $, element, notify } from "./common.js";
import { csv } from "./csv.js";
import { summarise } from "./summary.js";

async function table({ runner, run, specs, mean }) {
  const answer = await runner.run({ ...run, fan: mean, outputs: specs.map(({ name }) => name) });
  const columns = (series, at) =>
    mean ? summarise(answer, series, specs[at], true) : { ...series, lines: series.runs.map(([first]) => first) };
  return csv(answer, answer.series.map(columns));
}

async function download(name, parts) {
  try {
    const href = URL.createObjectURL(new Blob(await parts));
    element("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    notify(`Nothing was exported: ${error.message}`);
  }
}

async function copyLink() {
  try {
    await navigator.clipboard.writeText(location.href);
    notify("A link to this run is on the clipboard.");
  } catch {
    notify(`This is the link to this run: ${location.href}`);
  }
}

// `present` gives what the page shows, once its address is up to date.
export function offerSharing(present) {
  const menu = $("share"), close = () => ((menu.open = false), menu.firstElementChild.focus());
  const actions = {
    link: copyLink,
    charted: (page) => download("results.csv", table(page)),
    all: (page) =>
      download("results.csv", table({ ...page, specs: page.panel.outputs.map((name) => ({ name })), mean: false })),
    settings: ({ runner, panel, run }) =>
      download(`settings.${panel.settings}`, runner.settings(run).then((text) => [text])),
  };
  for (const [id, act] of Object.entries(actions)) $(id).onclick = () => (close(), act(present()));
  menu.onkeydown = ({ key }) => {
    if (key === "Escape") close();
  };
  document.onclick = ({ target }) => {
    if (!menu.contains(target)) menu.open = false;
  };
}
