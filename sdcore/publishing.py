"""A model for people who have no Python."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import sdcore
from sdcore.errors import Error
from sdcore.running.job import Names, Options, Params
from sdcore.support.files import PathLike, check_writable, legible, replacing
from sdcore.views.publish.module import Bundle, bundle, listed
from sdcore.views.publish.typings import declarations

SUFFIXES = (".html", ".mjs")
# TypeScript reads only the second for an import of the .mjs. Other tools look for the first.
DECLARATIONS = (".d.ts", ".d.mts")


def publish(
    model: sdcore.Model,
    path: PathLike,
    vary: Names = None,
    outputs: Names = None,
    params: Params = None,
    *,
    title: str | None = None,
    equations: bool = True,
    **options: Unpack[Options],
) -> Bundle:
    """Write `model` to `path` as a web page (.html), or as a JavaScript module (.mjs).

    `vary` names the variables or elements that a run may set; by default, all parameters that can.
    A page has a slider for each, a chart for each of the `outputs`, and a `title`. It shows the
    diagram and the `equations` unless that is False. A module gets TypeScript declarations.
    The result says which parameters and scenarios were `left_out`, and why.
    """
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        raise Error(f"cannot tell what to write to {path}; end it in {', '.join(SUFFIXES)}")
    is_page = path.suffix.lower() == ".html"
    if not is_page and (title is not None or not equations):
        raise Error("only a page (.html) has a title, or equations to leave out")
    scenario = options.get("scenario")
    for what, said in {"title": title, "scenario": getattr(scenario, "name", scenario)}.items():
        if isinstance(said, str) and legible(said) != said:
            raise Error(f"the {what} {legible(said)!r} is not UTF-8; give it in that encoding")
    typed = [] if is_page else [path.with_suffix(suffix) for suffix in DECLARATIONS]
    for target in (path, *typed):
        check_writable(target)
    if is_page:
        from sdcore.models.learning.panel import presentation
        from sdcore.views.publish.page import page

        charts = listed(outputs)
        shown = presentation(model.flat, charts)
        shown = replace(shown, title=title or shown.title)
        text, made = page(model, shown, listed(vary), charts, params, options, equations=equations)
    else:
        made = bundle(model, vary, outputs, params, **options)
        text = f"export const {{ run, simulate, values, about }} = await {made.script};\n"
    for target in (path, *typed):
        with replacing(target) as scratch:
            content = declarations(made.about) if target in typed else text
            scratch.write_text(content, "utf-8", newline="\n")
    return made
