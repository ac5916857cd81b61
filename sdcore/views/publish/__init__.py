"""A model for people who have no Python."""

from __future__ import annotations

from pathlib import Path
from typing import Unpack

import sdcore
from sdcore.errors import Error
from sdcore.running.job import Names, Options, Params
from sdcore.support.files import PathLike, check_writable, replacing
from sdcore.views.publish.module import Bundle, bundle
from sdcore.views.publish.typings import declarations

SUFFIXES = (".mjs",)
# TypeScript reads only the second for an import of the .mjs. Other tools look for the first.
DECLARATIONS = (".d.ts", ".d.mts")


def publish(
    model: sdcore.Model,
    path: PathLike,
    vary: Names = None,
    outputs: Names = None,
    params: Params = None,
    **options: Unpack[Options],
) -> Bundle:
    """Write `model` to `path` as a JavaScript module (.mjs), with its TypeScript declarations.

    `vary` names the variables or elements that a run may set; by default, all parameters that can.
    The result says which parameters and scenarios were `left_out`, and why.
    """
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        raise Error(f"cannot tell what to write to {path}; end it in {', '.join(SUFFIXES)}")
    typed = [path.with_suffix(suffix) for suffix in DECLARATIONS]
    for target in (path, *typed):
        check_writable(target)
    made = bundle(model, vary, outputs, params, **options)
    script = f"export const {{ run, simulate, values, about }} = await {made.script};\n"
    for target, text in {path: script, **dict.fromkeys(typed, declarations(made.about))}.items():
        with replacing(target) as scratch:
            scratch.write_text(text, "utf-8", newline="\n")
    return made
