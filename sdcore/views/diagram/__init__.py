"""A model brought together with its author's sketch, and with what a run says of its links."""

from __future__ import annotations

import warnings
from typing import Unpack

import numpy as np

import sdcore
from sdcore.errors import Error
from sdcore.io import loading
from sdcore.running.job import Options, Params, prepare, whole_number
from sdcore.support import limits
from sdcore.support.deferred import xr
from sdcore.views.diagram import marks, svg
from sdcore.views.diagram.atlas import Atlas, Diagram


def atlas_of(model: sdcore.Model) -> Atlas:
    return Atlas(model.flat, loading.read_sketch(model.structure).views)


@limits.compiling()
def diagram(
    model: sdcore.Model,
    *,
    view: str | int | None = None,
    group: str | None = None,
    around: str | None = None,
    depth: int = 2,
    signs: bool = True,
    loops: int = 0,
    params: Params = None,
    **options: Unpack[Options],
) -> Diagram:
    """Draw an author's `view`, a `group`, or what lies within `depth` links `around` a variable.

    The default is the first view, or else the whole model, or a large model's first group. If
    that is too large too, it is the neighbours of the most used stock. The links' `signs`, and as
    many leading `loops` as are to be lit, come from a run with `params` and the options.
    """
    flat, chosen = model.flat, atlas_of(model).choose(view, group, around, depth)
    job = marks.signing(model, params, options) if signs else None
    (chosen,) = marks.marked([chosen], flat, job)
    if count := _count("loops", loops, 0):
        from sdcore.views.diagram.loops import leading, lit

        chosen = lit(chosen, flat, leading(model.dominance(params, **options), flat), count)
        if not chosen.glows:
            warnings.warn(f"'{chosen.title}' shows no link of a loop that acts", stacklevel=2)
    return Diagram.of(chosen, flat)


def loop_diagram(
    model: sdcore.Model,
    params: Params = None,
    *,
    output: str | None = None,
    top: int = 5,
    **options: Unpack[Options],
) -> Diagram:
    """A causal loop diagram of the `top` loops of a run, or of those that act on `output`."""
    from sdcore.analysis.dominance import group_of
    from sdcore.analysis.dominance.phases import of_group

    top, found = _count("top", top, 1), model.dominance(params, **options)
    if not found.sizes["loop"]:
        raise Error("no feedback loop acts in this run; one that is at rest needs a disturbance")
    own = of_group(found, group_of(found, model.flat, output) if output else 1)
    return of_loops(model, own, top, params, options)


def of_loops(
    model: sdcore.Model, group: xr.Dataset, top: int, params: Params, options: Options
) -> Diagram:
    """The same, for a group that has been scored already."""
    from sdcore.views.diagram.loops import causal, leading

    strongest = leading(group, model.flat)[: _count("top", top, 1)]
    job = prepare(model.structure, params, [], options, np.arange(1))
    return Diagram.of(causal(job, strongest), model.flat)


def _count(name: str, given: int, least: int) -> int:
    if (count := whole_number(name, given, least)) > len(svg.GLOWS):
        raise Error(f"a diagram can tell at most {len(svg.GLOWS)} loops apart, not {count}")
    return count
