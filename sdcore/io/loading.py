"""From a file, a string or a bundled name to a compiled structure.

The readers are imported on first use, since a model from the cache needs none of them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from sdcore.errors import Error, Source, suggest
from sdcore.io.recalling import recalled
from sdcore.running.plans import Structure
from sdcore.support import limits
from sdcore.support.deferred import xr
from sdcore.support.files import PathLike, read_text
from sdcore.syntax import dates as dating
from sdcore.syntax import tree

if TYPE_CHECKING:
    from sdcore.sketch import Sketch
    from sdcore.syntax.imports import Translators

XMILE = (".xmile", ".stmx", ".itmx", ".xml")
VENSIM = (".mdl", ".vmf", ".vmfx", ".vpm", ".vpmx")
MODELS = (".sd", *VENSIM, *XMILE)
DATA_SOURCES = 13  # the line of a Vensim model's settings that lists its datasets


@limits.compiling()
def read(
    path: PathLike,
    data: Any = None,
    files: Mapping[str, PathLike] | None = None,
    order: tree.Order | None = None,
) -> Structure:
    path, files = Path(path), files or {}
    arguments = path, data, [*files.items()], order
    return recalled(arguments, partial(_read, path, data, files, order))


def _read(
    path: Path, data: Any, files: Mapping[str, PathLike], order: tree.Order | None
) -> Structure:
    if path.suffix.lower() != ".sd":
        return compiled(translated(path, data, files), path, data, order)
    from sdcore.syntax.imports import read_module

    source = Source(str(path), read_text(path))
    module = read_module(source, path.parent, vendors(data, files), listed=listed)
    return compiled(module, path, data, order)


@limits.compiling()
def read_equations(
    text: str, data: Any, base: tree.Module | None = None, order: tree.Order | None = None
) -> Structure:
    """`base` is the model that the text edits."""
    from sdcore.syntax.imports import read_module

    if not isinstance(text, str):
        raise Error(f"equations are given as text, not as {type(text).__name__}")
    source = Source("<text>", text)
    module = read_module(source, Path(), vendors(data, {}), base, listed)
    return compiled(module, None, data, order)


def vendors(data: Any = None, files: Mapping[str, PathLike] | None = None) -> Translators:
    """What reads each kind of vendor's file for an `import`."""
    return dict.fromkeys((*VENSIM, *XMILE), partial(translated, data=data, files=files or {}))


def translated(path: Path, data: Any, files: Mapping[str, PathLike]) -> tree.Module:
    suffix, named = path.suffix.lower(), []
    if suffix in XMILE:
        from sdcore.translators.xmile.reader import read_xmile

        module = read_xmile(path, files)
    elif suffix in VENSIM:
        from sdcore.syntax import changes
        from sdcore.translators.vensim import sections
        from sdcore.translators.vensim.binary.models import model_text
        from sdcore.translators.vensim.reader import read_mdl

        source = model_text(path)
        named = ",".join(sections.settings(source).get(DATA_SOURCES, [])).split(",")
        module = read_mdl(source, path.parent, files, changes.given(data)[0])
    else:
        raise Error(
            f"cannot tell what kind of model {path} is; "
            "its name must end in .sd, .mdl, .vmf, .vmfx, .xmile, .stmx or .itmx"
        )
    origin = tree.Origin(str(path.absolute()), datasets=tuple(filter(None, map(str.strip, named))))
    return replace(module, origins=(origin,))


def with_constants(module: tree.Module) -> tree.Module:
    """A module as it was read, made ready to flatten. What goes wrong is among its faults."""
    from sdcore.syntax.written import declarations

    module = dating.with_bounds(module)
    if not any(map(tree.is_tabled, declarations(module))):
        return module
    from sdcore.translators.data import constants

    return constants.fill(module)


def listed(dimension: tree.Dimension) -> tuple[str, ...]:
    """The elements that a dimension's file gives it. Any fault comes up when it is compiled."""
    (filled,) = with_constants(tree.Module((dimension,))).body
    assert isinstance(filled, tree.Dimension)
    return filled.elements


def _checked(order: Any) -> tree.Order | None:
    if order not in (None, *get_args(tree.Order)):
        raise Error(f"dates takes one of {', '.join(get_args(tree.Order))}, not {order!r}")
    return order


def compiled(
    module: tree.Module, path: Path | None, data: Any = None, order: tree.Order | None = None
) -> Structure:
    if not module.body and not module.faults:
        raise Error(f"{path or 'the text'} has no equations")
    if _checked(order):
        module = replace(module, clock=replace(module.clock, order=order))
    structure = Structure(module := with_constants(module))
    if data is not None or any(v.kind == "data" for v in structure.flat.public.values()):
        from sdcore.translators.data.supply import supply

        # Which elements there are is known only once the model is compiled.
        supplied = supply(module, structure.flat, data)
        structure = structure if supplied is module else Structure(supplied)
    if module.is_statistical:
        structure.scored("own", False)  # a run passes over those lines, and so over their faults
    return structure


def example_path(name: str) -> Path:
    """The examples are the files among the classics, and each other folder's file of its name."""
    from importlib import resources

    root = Path(str(resources.files("sdcore.models")))
    paths = [p for p in sorted(root.glob("*/*.sd")) if p.parent.name in ("classics", p.stem)]
    bundled = {path.stem: path for path in paths}
    if name not in bundled:
        remedy = suggest(name, bundled, f"Choose one of: {', '.join(bundled)}.")
        raise Error(f"unknown example '{name}'. {remedy}")
    return bundled[name]


def read_results(
    path: PathLike, run: str | None = None, dates: tree.Order | None = None
) -> xr.Dataset:
    """Read `path`: a .vdf, .vdfx, .isdb, .dat, .tab, .csv or .nc file, or a workbook.

    `run` names one of the runs in an `.isdb` file.
    """
    from sdcore.translators.data import series

    return series.read_results(path, run, _checked(dates) or "")


def read_sketch(structure: Structure, *, bare: bool = False) -> Sketch:
    """The sketches in the vendors' files that a model's equations come from.

    If `bare`, views have only their notes and their variables, and are not fit to draw.
    """
    from sdcore.sketch import Sketch, amending

    module, whole = structure.module, Sketch()
    for origin in (origin for origin in module.origins if Path(origin.path).is_file()):
        own = amending.prefixed(_sketch_in(Path(origin.path), bare), origin.prefix)
        whole = Sketch(
            [*whole.views, *own.views],
            [*whole.charted, *own.charted],
            {**whole.sliders, **own.sliders},
            [*whole.remarks, *own.remarks],
            [*whole.typed, *own.typed],
            [*whole.radios, *own.radios],
        )
    if bare or not module.replaced:
        return whole
    return amending.amended(whole, structure.flat, module.replaced)


def _sketch_in(path: Path, bare: bool) -> Sketch:
    if path.suffix.lower() in VENSIM:
        from sdcore.translators.vensim.binary.models import model_text
        from sdcore.translators.vensim.sketch import read_mdl

        return read_mdl(model_text(path).text, bare)
    from sdcore.translators.xmile.sketch import read_xmile

    return read_xmile(path, bare)
