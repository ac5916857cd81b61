"""From a model to a file of the kind that its name says."""

from __future__ import annotations

import os
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import sdcore
from sdcore.errors import Error
from sdcore.io import loading
from sdcore.support import limits
from sdcore.support.files import PathLike, replacing
from sdcore.syntax import tree
from sdcore.syntax.parser import parse_module
from sdcore.syntax.printer import print_module

WRITERS = {
    ".mdl": "vensim.writer",
    ".xmile": "xmile.writer",
    ".stmx": "xmile.writer",
    ".py": "writers.python",
}


def save(model: sdcore.Model, path: PathLike, *, standalone: bool = False) -> None:
    """Write the model to `path`, which ends in .sd, .mdl, .xmile, .stmx or .py.

    A `.sd` file reads its data from their files, by relative paths, unless it is `standalone`.
    The other kinds need no other file. A warning tells of whatever will behave differently.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".sd", *WRITERS):
        raise Error(f"cannot write {path}: its name must end in .sd, {', '.join(WRITERS)}")
    if Path(path).exists() and any(map(Path(path).samefile, _sources(model))):
        if not _holds(Path(path), model):
            raise Error(
                f"the model was read from {path}, and writing over it would lose its comments, "
                "layout and links to other files. Choose another name"
            )
        return
    with limits.compiling():
        if suffix == ".sd":
            text, notes = _equations(model, None if standalone else Path(path).parent)
        else:
            text, notes = _written(model, suffix)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
    for note in notes:
        warnings.warn(f"{Path(path).name}: {note}", stacklevel=3)


def _sources(model: sdcore.Model) -> list[Path]:
    """The files that the model's equations are in."""
    spans = (item.span for item in model.module.body)
    paths = {model.path, *map(Path, {span.source.name for span in spans if span})}
    return [path for path in paths if path and os.path.isfile(path)]


def _holds(path: Path, model: sdcore.Model) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"), limits.compiling():
            return loading.read(path).module == model.module
    except Error:
        return False


def _written(model: sdcore.Model, suffix: str) -> tuple[str, list[str]]:
    writer = import_module(f"sdcore.translators.{WRITERS[suffix]}")
    options: dict[str, Any] = {"stella": True} if suffix == ".stmx" else {}
    if suffix != ".py":
        options["views"] = loading.read_sketch(model.structure).views
    text, notes = writer.write(model, **options)
    return text, notes + _left_out(model, suffix)


def _equations(model: sdcore.Model, folder: Path | None) -> tuple[str, list[str]]:
    """The author's own text if that says it all. Data files are named from `folder`, if any."""
    module, notes = model.module, list[str]()
    span = next((item.span for item in module.body if item.span), None)
    if span and not module.origins and parse_module(span.source) == module:
        return span.source.text, notes
    from sdcore.translators.writers import linking, tailoring

    if folder:
        linker = linking.Linker(module, folder)
        module, notes = linker.linked(module), list(linker.notes)
    if not module.origins:
        return print_module(module), notes
    sketch = loading.read_sketch(model.structure, bare=True)
    return print_module(*tailoring.tailored(module, sketch)), notes


def _left_out(model: sdcore.Model, suffix: str) -> list[str]:
    """Notes on what only `.sd` can hold. A Python module keeps the checks."""
    module, notes = model.module, []
    bodies = [module.body, *(c.body for c in module.body if isinstance(c, tree.Component))]
    ends = {item.ends for body in bodies for item in body if isinstance(item, tree.Check)}
    if suffix != ".py" and False in ends:
        notes.append("the model's checks are left out, so they no longer stop a run")
    if True in ends and suffix not in (".xmile", ".stmx"):
        notes.append("the conditions that end a run are left out, so it goes on to the stop time")
    if module.is_statistical:
        notes.append("the priors and `observe` lines are left out")
    if names := ", ".join(f"'{scenario.name}'" for scenario in module.scenarios):
        notes.append(f"the scenarios are left out: {names}")
    return notes
