"""A model as JavaScript: its programs, what `runtime.js` must know of them, and that file."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from sdcore import ir
from sdcore.engines.wasm.image import Image
from sdcore.io import loading
from sdcore.ir import Variable
from sdcore.ir.flat import Flat
from sdcore.running import results
from sdcore.running.job import Job, Names, Options, Params, read_call
from sdcore.running.runner import Runner
from sdcore.running.values import names
from sdcore.running.values.names import Selection
from sdcore.support import files
from sdcore.views.explore.controls import milliseconds
from sdcore.views.explore.panel import Json, exact_seed
from sdcore.views.publish.opening import Opening, holes, open_up, streams

if TYPE_CHECKING:
    from sdcore.model import Model

SOURCES = ("sdcore.engines.wasm", "machine.js"), ("sdcore.views.publish", "runtime.js")


@dataclass(frozen=True)
class Bundle:
    """`script` is a JavaScript expression: a promise of `run`, `simulate`, `values` and `about`."""

    script: str
    about: Json
    files: tuple[Path, ...]  # the data that the present command has read
    left_out: Mapping[str, str]  # parameters and scenarios, with the reason


def bundle(
    model: Model,
    vary: Names = None,
    outputs: Names = None,
    params: Params = None,
    **options: Unpack[Options],
) -> Bundle:
    keys = listed(outputs)
    call = read_call(model.structure, params, keys, options)
    return bundled(model, open_up(call, listed(vary)), keys)


def bundled(model: Model, made: Opening, keys: Sequence[str] | None) -> Bundle:
    """The `keys` name the outputs of its job."""
    job, labels, store = made.job, Labels(), Store()
    shown = _shown(job, keys)
    about: Json = {
        "inputs": [labels.entry(k, [_public(t)]) for k, t in made.inputs.items()],
        "outputs": [labels.entry(key, targets) for key, targets in shown.items()],
        "scenarios": [{"name": name, "doc": _doc(model, name)} for name in made.switches],
        "timeUnits": job.flat.line.units,
        "seed": exact_seed(job.seed),
        "random": job.plan().draws,
    }
    clock = {"time": job.grid.times, "dates": None}
    if calendar := job.flat.calendar:
        clock["dates"] = milliseconds(calendar, job.grid.times)
    forms = [job] if job.plan().program.flagged else [job, job.following_na()]
    published = {
        "about": about,
        "clock": {name: v if v is None else store.add(v.tobytes()) for name, v in clock.items()},
        **_open_cells(made),
        "images": [_start(made, store), *(_main(form, shown, labels, store) for form in forms)],
        "stored": [b64encode(content).decode() for content in store.parts],
        "axes": list(labels.axes),
        "settled": _drawn(job.flat),
    }
    code = "\n".join(resources.files(home).joinpath(name).read_text() for home, name in SOURCES)
    # Within a page, "<" could end the script.
    text = json.dumps(published, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")
    script = f'(() => {{\n"use strict";\n{code}\nreturn load({text});\n}})()'
    about |= {side: list(map(labels.spelt_out, about[side])) for side in ("inputs", "outputs")}
    about |= {name: None if values is None else values.tolist() for name, values in clock.items()}
    data = {path for path in files.inputs.get() or () if path.suffix.lower() not in loading.MODELS}
    return Bundle(script, about, tuple(sorted(data)), made.left_out)


class Store:
    """Code and data. Programs share what they have in common, such as their tables."""

    def __init__(self) -> None:
        self.parts: dict[bytes, int] = {}

    def add(self, content: bytes) -> int:
        return self.parts.setdefault(content, len(self.parts))


class Labels:
    """The labels of arrays, with each dimension's elements given once."""

    def __init__(self) -> None:
        self.axes: dict[tuple[str, ...], int] = {}

    def of(self, target: Selection) -> Json:
        variable, elements = target
        axes = [tuple(dimension.elements) for dimension in variable.dims]
        if elements is not None:
            some = tuple(",".join(variable.subscripts(at)) for at in elements)
            axes = [some] if len(some) > 1 else []
        return {
            "name": variable.name,
            "axes": [self.axes.setdefault(axis, len(self.axes)) for axis in axes],
        }

    def entry(self, key: str, parts: Sequence[Selection]) -> Json:
        """`parts` are a variable, or some of its elements."""
        variable, elements = parts[0]
        elements = elements and tuple(at for part in parts for at in part.offsets)
        return {
            "key": key,
            **self.of(Selection(variable, elements)),
            **results.attributes(variable),
        }

    def spelt_out(self, entry: Json) -> Json:
        entry, known = dict(entry), list(self.axes)
        axes = [known[number] for number in entry.pop("axes")]
        return entry | {"labels": list(map(",".join, product(*axes))) if axes else None}


def listed(given: Names) -> list[str] | None:
    if given is None:
        return None
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def _shown(job: Job, keys: Sequence[str] | None) -> dict[str, list[Selection]]:
    """The job's outputs under their keys."""
    if keys is None:
        return {target.name: [target] for target in job.outputs}
    return {key: own for key in keys if (own := names.outputs(job.flat, key))}


def _public(target: Selection) -> Selection:
    return target._replace(variable=target.variable.owner or target.variable)


def _doc(model: Model, name: str) -> str:
    return "\n".join(item.doc for item in model.module.scenarios if item.name == name)


def _drawn(flat: Flat) -> bool:
    """Whether random numbers had a say in the time grid or the sizes of dimensions."""
    return bool(streams(e for v in flat.timing | flat.sizing for e in flat.definitions.get(v, ())))


def _open_cells(made: Opening) -> Json:
    """Where the inputs and the switches lie among the open values."""
    flat, starts = made.job.flat, made.job.openings
    inputs = [
        {
            "start": starts[target.variable],
            "size": target.size,
            "elements": target.elements,
            "holes": holes(flat, target).tolist(),
        }
        for target in made.inputs.values()
    ]
    switches = [
        {
            "gates": [starts[gate] for gate in made.gates(name)],
            "follows": [n for n, s in islice(made.switches.items(), at) if not s.commutes(switch)],
        }
        for at, (name, switch) in enumerate(made.switches.items())
    ]
    return {"inputs": inputs, "switches": switches}


def _image(job: Job, store: Store, kept: Iterable[Variable] = ()) -> tuple[Image, Json]:
    runner = Runner(replace(job, engine="numpy"))
    image = Image(runner.program, runner.batch, kept)
    return image, image.description(len(job.open_values()), store.add)


def _words(flat: Flat, check: Variable) -> str:
    line = flat.checks[check][0]
    return line.doc or (line.condition.span.text if line.condition.span else "")


def _start(made: Opening, store: Store) -> Json:
    """The program that gives the inputs' values and what must hold of them, before any step."""
    job, flat = made.job, made.job.flat
    checks = [c for c, (line, _) in flat.checks.items() if not (line.ends or c in flat.changing)]
    rooms = {flat.rings[ring]: lag for ring, lag in job.lags.items() if lag < job.grid.last}
    extents = [extent for extent in flat.extents if extent.elastic]
    groups = [t.variable for t in made.inputs.values()], checks, rooms, [e[0] for e in extents]
    image, description = _image(job.starting([v for group in groups for v in group]), store)
    columns = iter(image.columns())
    values, verdicts, lags, sizes = (list(islice(columns, len(group))) for group in groups)
    limits = [(v, 0.0, room, at) for (v, room), at in zip(rooms.items(), lags, strict=True)]
    limits += [(e.variable, 1.0, e.size, at) for e, at in zip(extents, sizes, strict=True)]
    return description | {
        "values": [start for start, _, _ in values],
        "checks": [
            {"words": _words(flat, check), "column": column}
            for check, column in zip(checks, verdicts, strict=True)
        ],
        "rooms": [
            {"name": (variable.owner or variable).name, "least": least, "most": most, "column": at}
            for variable, least, most, at in limits
        ],
    }


def _main(job: Job, shown: Mapping[str, Sequence[Selection]], labels: Labels, store: Store) -> Json:
    flat, program = job.flat, job.plan().program
    stored = set(program.variables)
    checks = [check for check in flat.checks if check in stored or check in program.known]
    stocks = dict.fromkeys(e.variable for e in flat.equations if e.role == "rate")
    watched = flat.watched(job.request.outputs) if job.watched else {}
    # In the order of a step, so that the first that is not finite is nearest to the cause.
    order = dict.fromkeys(e.variable for e in ir.equations(flat.step) if e.variable in watched)
    doubtful = flat.open_ended(job.endless)
    suspects = [v for v in (*stocks, *sorted(order, key=doubtful.__contains__)) if v in stored]
    image, description = _image(job, store, [*checks, *suspects])
    columns = dict(zip(job.outputs, image.columns(), strict=True))
    return description | {
        "outputs": [[columns[target] for target in targets] for targets in shown.values()],
        "spoilt": [description["verdict"] + place for place in program.spoilt.values()],
        "checks": [
            {
                "words": _words(flat, check),
                "ends": flat.checks[check][0].ends,
                "column": (image.address(check), 0, check.size) if check in stored else None,
            }
            for check in checks
            if check in stored or not program.known[check].all()
        ],
        "suspects": [
            {
                **labels.of(Selection(v) if v.declaration else Selection(v.owner or v, ())),
                "column": (image.address(v), 0, v.size),
                "holes": holes(flat, Selection(v)).tolist(),
            }
            for v in suspects
        ],
    }
