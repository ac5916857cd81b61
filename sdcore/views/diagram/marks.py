"""Adding to a view what the equations and a run say of its links."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

import sdcore
from sdcore.analysis import polarities
from sdcore.analysis.polarities import Pair
from sdcore.errors import Error
from sdcore.ir.flat import Flat
from sdcore.running.job import Job, Options, Params, prepare
from sdcore.sketch import Link, View
from sdcore.syntax.tree import key

SIGNS = {1: "+", -1: "\N{MINUS SIGN}", 0: ""}


def pairs(view: View, flat: Flat) -> dict[Link, Pair]:
    """The links that the equations bear out. An author may draw others."""
    found = {}
    for link in view.links:
        ends = link.source.name, link.target.name or link.target.fills
        cause, effect = (flat.public.get(key(name)) for name in ends)
        if cause and effect and (cause is effect or cause in flat.causes.direct[effect]):
            found[link] = cause.name, effect.name
    return found


def runnable(model: sdcore.Model, params: Params, options: Options) -> Job | Error:
    """A run, or why the model has none, as without its data. A fault of the call's is raised."""

    def attempt(params: Params, options: Options) -> Job | Error:
        try:
            return prepare(model.structure, params, None, options, np.arange(1))
        except Error as error:
            return error

    found = attempt(params, options)
    if isinstance(found, Error) and str(found) != str(attempt(None, {})):
        raise found
    return found


def signing(model: sdcore.Model, params: Params, options: Options) -> Job | None:
    """A run to take signs from. A drawing has no use for its warnings."""
    with warnings.catch_warnings(action="ignore"):
        job = runnable(model, params, options)
    return replace(job, outputs=()) if isinstance(job, Job) else None


def measured(job: Job, wanted: Iterable[Pair]) -> Mapping[Pair, int]:
    """A model that fails to run can still be drawn, which may show why it fails."""
    try:
        return polarities.signs(job, set(wanted))
    except Error:
        return {}


def marked(views: Sequence[View], flat: Flat, job: Job | None) -> list[View]:
    """The author's own marks stay. Without a job to run, no signs are added."""
    known = {link: pair for view in views for link, pair in pairs(view, flat).items()}
    unmarked = [pair for link, pair in known.items() if not link.mark]
    signs = measured(job, unmarked) if job and unmarked else {}

    def completed(link: Link) -> Link:
        if not (pair := known.get(link)):
            return link
        timing = polarities.timing(flat, *(flat.variables[name] for name in pair))
        mark, delayed = link.mark or SIGNS[signs.get(pair, 0)], link.delayed or timing == "delayed"
        return replace(link, mark=mark, delayed=delayed, initial=timing == "initial")

    return [replace(view, links=[*map(completed, view.links)]) for view in views]
