// What a published model offers. It follows machine.js, and module.py describes the model to it.

const OPTIONS = ["seed", "run", "scenarios", "outputs"];

function decoded(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

function unknown(what, name, known) {
  const more = known.length > 12 ? ` and ${known.length - 12} more` : "";
  const choice = known.slice(0, 12).map((each) => `'${each}'`).join(", ");
  return new Error(`unknown ${what} '${String(name)}'; ${choice ? `choose from ${choice}${more}` : "there are none"}`);
}

function whole(name, value) {
  const exact = typeof value === "bigint" ? value < 2n ** 63n : Number.isSafeInteger(value);
  if (!exact || value < 0) throw new Error(`${name} must be a whole number from 0 up, not ${String(value)}`);
  return BigInt(value);
}

function number(label, value) {
  if (typeof value === "boolean") return Number(value);
  if (typeof value === "number" && !Number.isNaN(value)) return value;
  const shown = typeof value === "string" ? `the text '${value}'` : String(value);
  throw new Error(`'${label}' takes a number, not ${shown}`);
}

const isList = (value) => Array.isArray(value) || ArrayBuffer.isView(value);

function pairs(what, given) {
  if (given instanceof Map) return [...given];
  if (given === null || typeof given !== "object" || isList(given)) {
    throw new Error(`${what} are given as an object, from names to values`);
  }
  return Object.entries(given);
}

// The places in `entries` of some names.
function places(what, names, entries) {
  if (!Array.isArray(names)) throw new Error(`${what}s takes a list of names`);
  return names.map((name) => {
    if (!entries.has(name)) throw unknown(what, name, [...entries.keys()]);
    return entries.get(name);
  });
}

async function load(model) {
  const stored = model.stored.map(decoded);
  const [start, fast, exact] = await Promise.all(model.images.map((image) => machine(image, stored)));
  const numbers = (part) => (part === null ? null : new Float64Array(stored[part].slice().buffer));
  const time = numbers(model.clock.time), lastStep = fast.stepOf(time.length - 1);

  function labelsOf(axes) {
    const [first, ...rest] = axes.map((axis) => model.axes[axis]);
    return first ? rest.reduce((heads, axis) => heads.flatMap((a) => axis.map((b) => `${a},${b}`)), [...first]) : null;
  }

  // Large arrays have many labels, which few callers read.
  function described({ axes, ...entry }) {
    let labels;
    return { ...entry, get labels() { return (labels ??= labelsOf(axes)); } };
  }

  const { inputs, outputs, scenarios, seed } = model.about;
  const about = {
    ...structuredClone({ ...model.about, inputs: [], outputs: [] }),
    inputs: inputs.map(described),
    outputs: outputs.map(described),
    time: time.slice(),
    dates: numbers(model.clock.dates),
  };
  const index = (entries, field) => new Map(entries.map((entry, at) => [entry[field], at]));
  const inputAt = index(inputs, "key"), outputAt = index(outputs, "key"), scenarioAt = index(scenarios, "name");
  let elementAt;

  // The input that a key means, and the place in that if it names one element.
  function target(key) {
    if (inputAt.has(key)) return { input: inputAt.get(key), size: model.inputs[inputAt.get(key)].size };
    elementAt ??= new Map(inputs.flatMap(({ key, name, axes }, input) => {
      const stem = model.inputs[input].elements ? name : key;
      return (labelsOf(axes) ?? []).map((label, place) => [`${stem}[${label}]`, { input, place, size: 0 }]);
    }));
    if (!elementAt.has(key)) throw unknown("input", key, [...inputAt.keys()]);
    return elementAt.get(key);
  }

  function put(open, { key, value, input, place }) {
    const { start, size, elements, holes } = model.inputs[input];
    const cell = (at) => start + (elements ? elements[at] : at);
    if (place !== undefined) {
      if (holes.includes(place)) throw new Error(`'${key}' has no equation`);
      open[cell(place)] = number(key, value);
    } else if (!isList(value)) {
      for (let at = 0; at < size; at++) open[cell(at)] = number(key, value);
    } else if (value.length !== size) {
      throw new Error(`'${key}' takes ${size > 1 ? `a number or a flat list of ${size}` : "one number"}, not a list of ${value.length}`);
    } else {
      const absent = new Set(holes);
      for (let at = 0; at < size; at++) if (!absent.has(at)) open[cell(at)] = number(key, value[at]);
    }
  }

  function switchOn(open, names) {
    places("scenario", names, scenarioAt).forEach((scenario, at) => {
      const { gates, follows } = model.switches[scenario], name = names[at];
      if (names.indexOf(name) < at) throw new Error(`the scenario '${name}' is given twice`);
      const later = names.slice(at).find((other) => follows.includes(other));
      if (later !== undefined) {
        throw new Error(`the scenario '${later}' was published to come before '${name}', and their order matters`);
      }
      for (const gate of gates) open[gate] = 1;
    });
  }

  // A call as the machines take it. Single elements win over arrays.
  function read(given, chosen) {
    const options = Object.fromEntries(pairs("options", chosen));
    for (const name of Object.keys(options)) if (!OPTIONS.includes(name)) throw unknown("option", name, OPTIONS);
    const call = { open: fast.open.slice(), seed: whole("seed", options.seed ?? seed), run: whole("run", options.run ?? 0) };
    if (model.settled && (call.run || call.seed !== BigInt(seed))) {
      throw new Error("random numbers set this model's time steps or sizes, so it has only the run that was published");
    }
    const settings = pairs("inputs", given).map(([key, value]) => ({ key, value, ...target(key) }));
    for (const setting of settings.sort((a, b) => b.size - a.size)) put(call.open, setting);
    switchOn(call.open, options.scenarios ?? []);
    return { ...call, wanted: places("output", options.outputs ?? [...outputAt.keys()], outputAt) };
  }

  const cellsOf = ({ cells }, [address, , size]) => cells.subarray(address, address + size);
  const isBroken = (machine, { column }) => !column || cellsOf(machine, column).includes(0);

  function admit(call) {
    start.run(call, 0);
    const broken = start.image.checks.find((check) => isBroken(start, check));
    if (broken) throw new Error(`check failed: ${broken.words}`);
    for (const { name, least, most, column } of start.image.rooms) {
      for (const need of cellsOf(start, column)) {
        if (least && !(need >= least)) throw new Error(`the order in '${name}' must be at least 1`);
        if (Math.floor(need) > most) {
          throw new Error(
            `the delay in '${name}' needs ${need} steps or stages, and was published with room for ${most}; ` +
            "give its parameters wider ranges and publish it again");
        }
      }
    }
  }

  function series({ cells }, columns, rows) {
    const width = columns.reduce((total, column) => total + column[2], 0);
    const found = new Float64Array(rows * width);
    let first = 0;
    for (const [address, stride, size] of columns) {
      if (width === 1 && !stride) return found.fill(cells[address]);
      if (size === 1) for (let row = 0; row < rows; row++) found[row * width + first] = cells[address + row * stride];
      else for (let row = 0; row < rows; row++) {
        const from = address + row * stride, to = row * width + first;
        for (let at = 0; at < size; at++) found[to + at] = cells[from + at];
      }
      first += size;
    }
    return found;
  }

  function results(main, wanted, step, stopped) {
    let rows = time.length;
    while (main.stepOf(rows - 1) > step) rows--;
    const found = wanted.map((at) => [outputs[at].key, series(main, main.image.outputs[at], rows)]);
    return { time: time.slice(0, rows), series: new Map(found), stopped };
  }

  function when(step) {
    const row = time.findIndex((_, row) => fast.stepOf(row) >= step);
    if (fast.stepOf(row) === step) return `at time ${time[row]}`;
    return row ? `between the times ${time[row - 1]} and ${time[row]}` : `before time ${time[0]}`;
  }

  // Runs are repeatable, so the first bad step is found by halving. The machine is left there.
  function firstBadStep(main, call) {
    let good = -1, bad = lastStep;
    while (bad - good > 1) {
      const middle = (good + bad) >> 1;
      if (Number.isNaN(main.run(call, middle))) bad = middle;
      else good = middle;
    }
    main.run(call, bad);
    return bad;
  }

  function fault(main, step) {
    const broken = main.image.checks.find((check) => !check.ends && isBroken(main, check));
    if (broken) return `check failed ${when(step)}: ${broken.words}`;
    for (const { name, axes, column, holes } of main.image.suspects) {
      const cells = cellsOf(main, column), absent = new Set(holes);
      const at = cells.findIndex((value, at) => !Number.isFinite(value) && !absent.has(at));
      if (at < 0) continue;
      const label = axes.length ? `${name}[${labelsOf(axes)[at]}]` : name;
      return `'${label}' became ${Number.isNaN(cells[at]) ? "NaN" : "infinite"} ${when(step)}`;
    }
    return `a value became NaN or infinite ${when(step)}`;
  }

  function simulate(given = {}, options = {}) {
    const call = read(given, options), { wanted } = call;
    admit(call);
    let main = fast, verdict = main.run(call, lastStep);
    // The fast program only sees that `na` may have reached a stock. A slower one can tell.
    if (exact && fast.image.spoilt.some((at) => fast.cells[at] !== 0)) {
      main = exact;
      verdict = main.run(call, lastStep);
    }
    if (verdict === 0) return results(main, wanted, lastStep, null);
    if (Number.isNaN(verdict)) {
      const step = firstBadStep(main, call);
      throw Object.assign(new Error(fault(main, step)), { results: results(main, wanted, step, null) });
    }
    main.run(call, verdict - 1);
    const { words } = main.image.checks.find((check) => check.ends && isBroken(main, check));
    return results(main, wanted, verdict - 1, `the model stopped the run ${when(verdict - 1)}: ${words}`);
  }

  function run(given, options) {
    const { time, series } = simulate(given, options);
    return Object.fromEntries([["time", time], ...[...series].map(([key, own]) => [key === "time" ? "time_" : key, own])]);
  }

  function values(given = {}, options = {}) {
    start.run(read(given, options), 0);
    return new Map(model.inputs.map(({ size, elements }, at) => {
      const cells = start.cells.subarray(start.image.values[at]);
      return [inputs[at].key, elements ? Float64Array.from(elements, (element) => cells[element]) : cells.slice(0, size)];
    }));
  }

  return { run, simulate, values, about };
}
