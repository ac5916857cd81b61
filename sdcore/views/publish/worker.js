// Makes a published page's runs of `MODEL`, off the page's thread so that sliders never stick.

const SLICE_MS = 30; // after which a fan that can wait gives way to a newer ask
let sources, outputs, newest;

onmessage = async ({ data: { id, task, ...first } }) => {
  if (!task) {
    sources = first.sources;
    outputs = new Map(sources.outputs);
    return;
  }
  newest = id;
  try {
    postMessage({ id, outcome: await perform(await MODEL, id, task) });
  } catch (error) {
    postMessage({ id, error: error.message });
  }
};

// An output is one that was published, or one element of that.
function locate(name) {
  if (outputs.has(name)) return outputs.get(name);
  const [, stem, label] = name.match(/^(.*)\[([^[]*)\]$/s) ?? [], whole = outputs.get(stem);
  const place = whole?.labels.indexOf(label.replaceAll(", ", ",")) ?? -1;
  return place < 0 ? null : { ...whole, labels: [whole.labels[place]], at: [whole.at?.[place] ?? place] };
}

// A slider that scales an array multiplies what the others, and a run's own draws, have made of it.
function inputsOf(model, values, options) {
  const inputs = new Map(values), scaled = sources.arrays.filter((name) => inputs.delete(`${name}[*]`));
  for (const name of scaled) {
    const { labels } = model.about.inputs.find(({ key }) => key === name);
    model.values(inputs, options).get(name).forEach((value, at) => {
      if (!Number.isNaN(value)) inputs.set(`${name}[${labels[at]}]`, value * values.get(`${name}[*]`));
    });
  }
  return inputs;
}

function following(model, values, options) {
  const found = model.values(inputsOf(model, values, options), options), followers = new Set(sources.followers);
  const pairs = model.about.inputs
    .filter(({ key }) => followers.has(key))
    .flatMap(({ key, labels }) => Array.from(found.get(key), (value, at) => [labels ? `${key}[${labels[at]}]` : key, value]));
  return new Map(pairs.filter(([, value]) => Number.isFinite(value)));
}

// A task is an ask, of which this makes the runs `from` one number `to` just before another.
async function perform(model, id, ask) {
  const wanted = ask.outputs.map(locate), { seed, scenarios } = ask, { time, dates } = model.about;
  const options = { seed, scenarios, outputs: [...new Set(wanted.filter(Boolean).map(({ variable }) => variable))] };
  const rows = Uint32Array.from(ask.lines ? sources.rows : time.keys());
  const series = wanted.map((own) => {
    const labels = own?.labels.slice(0, ask.lines);
    return own && { ...own, labels, omitted: own.labels.length - labels.length, runs: labels.map(() => []) };
  });
  let stopped, longest = 0, since = performance.now();
  for (let run = ask.from; run < ask.to; run++) {
    if (ask.idle && performance.now() - since > SLICE_MS) {
      await new Promise((resolve) => setTimeout(resolve));
      if (newest !== id) throw new Error("a newer run was asked for");
      since = performance.now();
    }
    let found;
    try {
      found = model.simulate(inputsOf(model, ask.values, { ...options, run }), { ...options, run });
    } catch (error) {
      if (run) continue; // only the first must work
      throw error;
    }
    stopped ??= found.stopped ?? "";
    longest = Math.max(longest, found.time.length);
    for (const { variable, at, runs } of series.filter(Boolean)) {
      const values = found.series.get(variable), width = values.length / found.time.length;
      runs.forEach((own, line) => own.push(column(values, width, at?.[line] ?? line, rows)));
    }
  }
  return {
    time: column(time, 1, 0, rows),
    dates: dates && column(dates, 1, 0, rows),
    reached: rows.filter((row) => row < longest).length,
    series,
    stopped,
    following: ask.follow && !ask.from ? following(model, ask.values, options) : new Map(),
  };
}

// A row that a run did not reach is NaN.
function column(values, width, element, rows) {
  const found = new Float64Array(rows.length);
  for (let at = 0; at < rows.length; at++) found[at] = values[rows[at] * width + element] ?? NaN;
  return found;
}
