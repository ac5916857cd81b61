"""A model as one web page: the panel of `sdcore explore`, with the model to run inside it."""

from __future__ import annotations

import gzip
from base64 import b64encode
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import orjson

import sdcore
from sdcore.errors import Error, RunError
from sdcore.ir import Variable
from sdcore.running import results
from sdcore.running.job import Options, Params, prepare, read_call
from sdcore.running.runner import execute
from sdcore.running.values import names
from sdcore.running.values.names import Selection
from sdcore.syntax import tree
from sdcore.views.explore.assembly import assemble, joined
from sdcore.views.explore.controls import FEATURED
from sdcore.views.explore.model_panel import ModelPanel, heading
from sdcore.views.explore.panel import Ask, Json, Presentation, Slider, drawn_rows
from sdcore.views.publish.module import Bundle, bundled
from sdcore.views.publish.opening import Opening, choose, open_up

HERE = Path(__file__).parent
ALLOWED = {"script-src": "'wasm-unsafe-eval'", "worker-src": "blob:"}
PARAMETERS = 150  # that get sliders by default
# Up to these, any variable can be charted. Every run stores them all.
VARIABLES, VALUES = 500, 1_000_000
SIGNED = 10_000  # elements in a model, past which the signs of all its links would take minutes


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
    possible = choose(call, vary)
    panel = ModelPanel(model, presentation, params or {}, options, vary)
    scenarios = [name for name in panel.scenarios if name in (*possible.switches, *panel.ticked)]
    left_out = {name: why for name, why in possible.left_out.items() if name not in scenarios}
    if vary is None:
        wanted = _ranked(panel, possible.inputs, everything=not outputs)
        if rest := wanted[PARAMETERS:]:
            left_out[f"{len(rest):,} more parameters"] = "they lie furthest from the charts"
        kept = set(wanted[:PARAMETERS])
        sliders = [slider for slider in panel.sliders(Ask()) if slider.variable in kept]
    else:  # in the order that was asked for
        sliders = [replace(own.slider, group="") for own in panel.controls.named.values()]

    flat, charts = panel.controls.flat, panel.presentation.charts
    if not charts:
        raise Error("the model has no variable to chart; name one with --output")
    shown = {chart.name: names.select(flat, chart.name) for chart in charts}
    every = {} if outputs else _all_outputs_if_few(panel)
    stored = None if every else list(dict.fromkeys(own.variable.name for own in shown.values()))
    inputs = list(dict.fromkeys(slider.variable for slider in sliders))
    switches = {name: panel.sum([name]) for name in scenarios}
    call = read_call(model.structure, params, stored, panel.options)
    opening = open_up(call, inputs, switches, _ranges(sliders))
    _check_first_run(panel, opening, stored)
    made = bundled(model, opening, stored)

    structure = _structure(panel) if equations else None
    described = _described(panel, sliders, scenarios, structure) | {"outputs": list(every or shown)}
    data = {
        "panel": described,
        "sources": _sources(panel, every | shown, set(inputs)),
        "worker": f"const MODEL = {made.script};\n{joined(HERE / 'worker.js')}",
    }
    content = _packed("model-data", data)
    content += _packed("structure-data", structure) if structure else ""
    text = assemble(HERE / "embedded.js", ALLOWED, panel.presentation.title, content)
    return text, replace(made, left_out=left_out)


def _check_first_run(panel: ModelPanel, opening: Opening, stored: Sequence[str] | None) -> None:
    """A page that would open on an error is no use to its readers."""
    job = opening.job
    outcome = execute(replace(job, settings=(*job.settings, *opening.switching_on(panel.ticked))))
    try:
        results.raise_failure(outcome)
    except RunError as error:
        options: Options = {**panel.options, "scenario": panel.sum(panel.ticked)}
        results.raise_failure(execute(prepare(job.structure.base, panel.params, stored, options)))
        raise Error(
            "a part of the model that is switched off fails, and the page would have to run it "
            "since a slider or a scenario can switch it on; mend it, or leave its switch out of "
            f"--vary:\n{error}"
        ) from error


def _all_outputs_if_few(panel: ModelPanel) -> dict[str, Selection]:
    every = names.outputs(panel.controls.flat, None)
    values = len(panel.controls.times) * sum(target.size for target in every)
    return {own.name: own for own in every} if len(every) <= VARIABLES and values <= VALUES else {}


def _described(
    panel: ModelPanel, sliders: Sequence[Slider], scenarios: Collection[str], structure: Json | None
) -> Json:
    """The panel, with only what the page can do."""
    whole, present = panel.describe(), {slider.name for slider in sliders}
    presets = [preset for preset in whole["presets"] if present.issuperset(preset["values"])]
    offered = [entry for entry in whole["scenarios"] if entry["name"] in scenarios]
    return whole | {
        "sliders": [asdict(slider) for slider in sliders],
        "presets": presets if len(presets) > 1 else [],
        "opening": {name: value for name, value in whole["opening"].items() if name in present},
        "shares": whole["shares"] if present.issuperset(whole["shares"]) else [],
        "scenarios": offered if structure else [entry | {"text": ""} for entry in offered],
        "variables": whole["variables"] if structure else None,
        "views": list(structure["view"]) if structure else [],
        "layouts": list(structure["group"]) if structure else [],
        "resizable": False,
        "around": False,
        "settings": None,
    }


def _sources(panel: ModelPanel, outputs: Mapping[str, Selection], inputs: Collection[str]) -> Json:
    """What `worker.js` needs to answer as the panel would."""
    flat = panel.controls.flat
    return {
        "outputs": [
            [name, heading(flat, own) | {"variable": own.variable.name, "at": own.elements}]
            for name, own in outputs.items()
        ],
        "rows": drawn_rows(len(panel.controls.times)).tolist(),
        "followers": [name for name in panel.followers if name in inputs],
        "arrays": [name for name in panel.order if name in inputs and flat.variables[name].dims],
    }


def _ranked(panel: ModelPanel, possible: Collection[str], *, everything: bool) -> list[str]:
    """The author's choice, then those that lead to the charts, and then perhaps all the rest."""
    sliders = [control.slider for control in panel.controls.named.values()]
    leading = [variable.name for variable in _leading(panel)]
    featured = [slider.variable for slider in sliders if slider.group == FEATURED]
    ranked = [*featured, *leading, *possible]
    allowed = {slider.variable for slider in sliders}.intersection(possible)
    allowed = allowed if everything else allowed.intersection(leading)
    return [name for name in dict.fromkeys(ranked) if name in allowed]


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


def _ranges(sliders: Sequence[Slider]) -> dict[str, tuple[float, float]]:
    """Of each variable, over its elements. One whose slider scales it gets the usual range."""
    found: dict[str, tuple[float, float]] = {}
    for slider in (slider for slider in sliders if not slider.name.endswith("[*]")):
        ends = *found.get(slider.variable, ()), slider.low, slider.value, slider.high
        found[slider.variable] = min(ends), max(ends)
    return found


def _structure(panel: ModelPanel) -> Json:
    """The author's views, or else automatic layouts, and every variable's entry."""
    atlas = panel.atlas
    views = dict(atlas.views)
    if not views:
        laid_out = [atlas.choose(group=title) for title in atlas.drawable] or [atlas.choose()]
        views = {view.title: view for view in laid_out}
    signs = sum(variable.size for variable in atlas.network.variables) <= SIGNED
    drawn = dict(zip(views, panel.draw(list(views.values()), signs=signs), strict=True))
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
