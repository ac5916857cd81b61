"""The object that users hold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import sdcore
from sdcore.io import loading
from sdcore.ir.flat import Flat
from sdcore.running import results
from sdcore.running.function import Function
from sdcore.running.job import Names, Options, Params
from sdcore.running.plans import Structure
from sdcore.running.repeating import Repeater
from sdcore.support.deferred import xr
from sdcore.support.files import PathLike
from sdcore.support.interface import LateMethod, explained
from sdcore.syntax.tree import Order

if TYPE_CHECKING:
    from sdcore.analysis import checks, inspection
    from sdcore.analysis.dominance import dominance as _dominance
    from sdcore.analysis.equilibrium import equilibrium as _equilibrium
    from sdcore.analysis.loops import loops as _loops
    from sdcore.experiments.ensemble import ensemble as _ensemble
    from sdcore.experiments.leaders import leaders as _leaders
    from sdcore.io import saving
    from sdcore.running import stepping


class Model:
    """A loaded model. It never changes, so threads can share it, and it can be pickled."""

    def __init__(self, structure: Structure, path: Path | None = None) -> None:
        self.structure, self.module, self.path = structure, structure.module, path
        self._repeater = Repeater(structure)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.structure, self.path)

    def __repr__(self) -> str:
        name = self.path.name if self.path else "text"
        return f"<sdcore.Model from {name}: {len(self.flat.public)} variables>"

    @property
    def flat(self) -> Flat:
        return self.structure.flat

    @property
    def scenarios(self) -> Mapping[str, sdcore.Scenario]:
        """Those of the model's file, by name, after 'base'."""
        from sdcore.running import scenarios

        return scenarios.own(self.structure)

    def edit(self, text: str, data: Any = None) -> Model:
        """A new model, in which the declarations in `text` replace those of the same name.

        The others are added. `data` and the files in `text` are read as by `parse`.
        """
        return Model(loading.read_equations(text, data, self.module), self.path)

    @explained
    def run(
        self,
        params: Params = None,
        outputs: Names = None,
        *,
        run: int = 0,
        **options: Unpack[Options],
    ) -> xr.Dataset:
        """Run once, and give the values of the variables over time."""
        outcome = self._repeater.run(params, outputs, run, options)
        return results.dataset(results.concluded(outcome))

    @explained
    def function(
        self,
        inputs: Iterable[str] | str,
        outputs: Names = None,
        params: Params = None,
        *,
        threads: int | None = None,
        **options: Unpack[Options],
    ) -> Function:
        """A function from values of the variables named in `inputs` to an array of outputs."""
        return Function(self.structure, inputs, outputs, params, options, threads)

    # Editors and type checkers see the functions themselves. A program imports only those it uses.
    if TYPE_CHECKING:
        ensemble = _ensemble
        start = stepping.start
        equilibrium = _equilibrium
        check = checks.check
        save = saving.save
        variables = inspection.variables
        describe = inspection.describe
        causes = inspection.causes
        uses = inspection.uses
        loops = _loops
        dominance = _dominance
        leaders = _leaders
    else:
        ensemble = LateMethod("experiments.ensemble", "ensemble")
        start = LateMethod("running.stepping", "start")
        equilibrium = LateMethod("analysis.equilibrium", "equilibrium")
        check = LateMethod("analysis.checks", "check")
        save = LateMethod("io.saving", "save")
        variables = LateMethod("analysis.inspection", "variables")
        describe = LateMethod("analysis.inspection", "describe")
        causes = LateMethod("analysis.inspection", "causes")
        uses = LateMethod("analysis.inspection", "uses")
        loops = LateMethod("analysis.loops", "loops")
        dominance = LateMethod("analysis.dominance", "dominance")
        leaders = LateMethod("experiments.leaders", "leaders")
        _repr_html_ = LateMethod("analysis.inspection", "summary")


def load(
    path: PathLike,
    data: Any = None,
    files: Mapping[str, PathLike] | None = None,
    *,
    dates: Order | None = None,
) -> Model:
    """Read the model file at `path`. `files` says what each `?alias` in it means."""
    return Model(loading.read(path, data, files, dates), Path(path))


def parse(text: str, data: Any = None, *, dates: Order | None = None) -> Model:
    """Read the equations in `text`. Imports and data files are relative to the working folder."""
    return Model(loading.read_equations(text, data, order=dates))


def example(name: str) -> Model:
    """Load the bundled model called `name`, such as 'sir'."""
    return load(loading.example_path(name))
