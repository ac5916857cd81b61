"""A model as one web page: the panel of `sdcore explore`, with the model to run inside it."""

from __future__ import annotations

import gzip
from base64 import b64encode
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import orjson

import sdcore
from sdcore.errors import Error
from sdcore.ir import Variable
from sdcore.running.job import Options, Params, read_call
from sdcore.running.values import names
from sdcore.syntax import tree
from sdcore.views.explore.assembly import assemble, joined
from sdcore.views.explore.controls import FEATURED
from sdcore.views.explore.model_panel import ModelPanel, heading
from sdcore.views.explore.panel import Json, Presentation, drawn_rows
from sdcore.views.publish.module import Bundle, bundle
from sdcore.views.publish.opening import open_up

HERE = Path(__file__).parent
ALLOWED = {"script-src": "'wasm-unsafe-eval'", "worker-src": "blob:"}
PARAMETERS = 150  # that get sliders by default
# Up to these, any variable can be charted. Every run stores them all.
VARIABLES, VALUES = 500, 1_000_000


def page(
    model: sdcore.Model,
    presentation: Presentation,
    vary: Sequence[str] | None,
    outputs: Sequence[str] | None,
    params: Params,
    options: Options,
    *,
    equations: bool,
) -> tuple[str, Bundle]:
    """Its text, and the model that it holds."""
    call = read_call(model.structure, params, outputs or [], {**options, "scenario": None})
    possible = open_up(call, vary, None, {})
    panel = ModelPanel(model, presentation, params or {}, options, vary)
    chosen = _varied(panel, possible.inputs, everything=not outputs) if vary is None else vary
    offered = [name for name in panel.scenarios if name in (*possible.switches, *panel.ticked)]

    flat, times = panel.controls.flat, len(panel.controls.times)
    charted = {c.name: names.select(flat, c.name) for c in panel.presentation.charts}
    if not charted:
        raise Error("the model has no variable to chart; name one with --output")
    every = {target.name: target for target in names.outputs(flat, None)}
    small = len(every) <= VARIABLES and times * sum(t.size for t in every.values()) <= VALUES
    whole = small and not outputs
    shown = every | charted if whole else charted

    varied = {names.select(flat, name).variable.name for name in chosen}
    described = panel.describe()
    sliders = [slider for slider in described["sliders"] if slider["variable"] in varied]
    if vary:  # in the order that was asked for
        places = {name: place for place, name in enumerate(panel.controls.named)}
        sliders = sorted((s | {"group": ""} for s in sliders), key=lambda s: places[s["name"]])
    made = bundle(
        model,
        list(dict.fromkeys(slider["variable"] for slider in sliders)),
        None if whole else list(dict.fromkeys(t.variable.name for t in shown.values())),
        params,
        {name: panel.sum([name]) for name in offered},
        _ranges(sliders),
        **panel.options,
    )
    structure = _structure(panel) if equations else None
    described |= _within(described, {slider["name"] for slider in sliders}) | {
        "sliders": sliders,
        "resizable": False,
        "scenarios": [
            entry if equations else entry | {"text": ""}
            for entry in described["scenarios"]
            if entry["name"] in offered
        ],
        "outputs": list(every if whole else charted),
        "variables": described["variables"] if structure else None,
        "views": list(structure["view"]) if structure else [],
        "layouts": list(structure["group"]) if structure else [],
        "around": False,
        "settings": None,
    }
    sources = {
        "outputs": [
            [name, heading(flat, own) | {"variable": own.variable.name, "at": own.elements}]
            for name, own in shown.items()
        ],
        "rows": drawn_rows(times).tolist(),
        "followers": [name for name in panel.followers if name in varied],
        "arrays": [name for name in panel.order if name in varied and flat.variables[name].dims],
    }
    worker = f"const MODEL = {made.script};\n{joined(HERE / 'worker.js')}"
    content = _packed("model-data", {"panel": described, "sources": sources, "worker": worker})
    content += _packed("structure-data", structure) if structure else ""
    left_out = {name: why for name, why in possible.left_out.items() if name not in offered}
    if vary is None and (rest := len(possible.inputs) - len(chosen)) and len(chosen) >= PARAMETERS:
        left_out[f"{rest:,} more parameters"] = "they are furthest from the charts; use --vary"
    text = assemble(HERE / "embedded.js", ALLOWED, described["title"], content)
    return text, replace(made, left_out=left_out)


def _varied(panel: ModelPanel, possible: Collection[str], *, everything: bool) -> list[str]:
    """The author's choice, then those that lead to the charts, and then perhaps all the rest."""
    sliders = [control.slider for control in panel.controls.named.values()]
    leading = [variable.name for variable in _leading(panel)]
    featured = [slider.variable for slider in sliders if slider.group == FEATURED]
    ranked = [*featured, *leading, *possible]
    allowed = {slider.variable for slider in sliders}.intersection(possible)
    allowed = allowed if everything else allowed.intersection(leading)
    return list(islice((name for name in dict.fromkeys(ranked) if name in allowed), PARAMETERS))


def _leading(panel: ModelPanel) -> Iterator[Variable]:
    """What the charts and the scenarios depend on, nearest first."""
    flat = panel.model.flat
    steps = (step for scenario in panel.scenarios.values() for step in scenario.steps)
    lines = (line for step in steps if isinstance(step, tuple) for line in step)
    parts = (part for line in lines for part in (line.value, line.start, line.until) if part)
    read = (node.name for part in parts for node in tree.walk(part) if isinstance(node, tree.Name))
    charted = (names.select(panel.controls.flat, c.name) for c in panel.presentation.charts)
    roots = (flat.public.get(tree.key(n)) for n in (*(t.variable.name for t in charted), *read))
    found = list(dict.fromkeys(filter(None, roots)))
    seen = set(found)
    for variable in found:
        yield variable
        found += (new := [cause for cause in flat.causes.direct[variable] if cause not in seen])
        seen.update(new)


def _ranges(sliders: Sequence[Json]) -> dict[str, tuple[float, float]]:
    """Of each variable, over its elements. A slider that scales an array has the usual one."""
    found: dict[str, tuple[float, float]] = {}
    for slider in (slider for slider in sliders if not slider["name"].endswith("[*]")):
        ends = *found.get(slider["variable"], ()), slider["low"], slider["value"], slider["high"]
        found[slider["variable"]] = min(ends), max(ends)
    return found


def _within(presentation: Json, sliders: set[str]) -> Json:
    """What is left of a presentation if it has only some of its sliders."""
    presets = [p for p in presentation["presets"] if sliders.issuperset(p["values"])]
    return {
        "presets": presets if len(presets) > 1 else [],
        "opening": {n: value for n, value in presentation["opening"].items() if n in sliders},
        "shares": presentation["shares"] if sliders.issuperset(presentation["shares"]) else [],
    }


def _structure(panel: ModelPanel) -> Json:
    """The author's views, or else automatic layouts, and every variable's entry."""
    atlas = panel.atlas
    views = dict(atlas.views)
    if not views:
        laid_out = [atlas.choose(group=title) for title in atlas.drawable] or [atlas.choose()]
        views = {view.title: view for view in laid_out}
    drawn = dict(zip(views, panel.draw(list(views.values())), strict=True))
    entries = [panel.entry(variable.name) for variable in panel.model.flat.public.values()]
    return {
        "view": drawn if atlas.views else {},
        "group": {} if atlas.views else drawn,
        "entries": entries,
    }


def _packed(name: str, data: Json) -> str:
    """Compressed, which also leaves nothing of a user's text that could be read as markup."""
    text = b64encode(gzip.compress(orjson.dumps(data), mtime=0)).decode()
    return f'<script id="{name}" type="application/gzip">{text}</script>'
