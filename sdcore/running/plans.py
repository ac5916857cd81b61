"""What a model has compiled so far, kept for the next call of the same kind."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from sdcore import ir
from sdcore.engines import Kernel
from sdcore.errors import Diagnostic, Error
from sdcore.ir import Variable, graph, links, tables
from sdcore.ir.flat import Flat
from sdcore.ir.program import Program, Request
from sdcore.running.values import numerals, reach
from sdcore.support.arrays import Floats, Integers
from sdcore.support.errands import Errand
from sdcore.support.shelves import NOWHERE, Shelf
from sdcore.syntax import tree

if TYPE_CHECKING:
    from sdcore.compiler.passes.partials import Feedback
    from sdcore.compiler.scenarios import Stages
    from sdcore.compiler.statistics import Scored, Source
    from sdcore.engines.native.kernel import NativeKernel

ENGINES = ("native", "numpy")
LIGHT_SCALARS, LIGHT_ELEMENTS = 100, 4000
TINY_COST, TINY_STATE, MANY_RUNS = 500, 16, 4096
STORE_COST = 30  # in nodes, of a result that goes all the way to memory
QUICKLY_TUNED = 12_000  # nodes, which take about half a second
TUNING_PAYS = 15_000  # evaluations of each node, if much more work is likely to follow
BREAKING_EVEN = 40  # times that, by when the quick code has lost as much time as tuning takes
OUTGROWN = 32  # times the steps that quick code was made for
PATIENCE = 20  # times the least that pays, for one run to win the slower compile back by itself
FIRST_CALLS = 3  # that start no tuning, for which a script that then ends would have to wait


@dataclass
class Demand:
    """What single runs have asked of one request."""

    waste: float = 0  # their time in the open plan, as a share of the time to compile their own
    pioneer: Plan | None = None  # for an open request, the first plan that it might have stood for


class Structure:
    """A module flattened with given sizes for its computed dimensions. Threads may share it."""

    def __init__(
        self,
        module: tree.Module,
        sizes: Mapping[str, int] | None = None,
        flat: Flat | None = None,
        shelf: Shelf = NOWHERE,
    ) -> None:
        self.module, self.sizes, self.shelf = module, sizes or {}, shelf
        self.flat = flat or _flattened(module, sizes)
        self.plan = lru_cache(32)(lambda request: Plan(self, request))
        self.resized = lru_cache(8)(self._resized)
        self.under = lru_cache(32)(lambda stages: Changed(self, stages))
        self.demand = lru_cache(256)(lambda request: Demand())
        self.openings = lru_cache(8)(self.flat.end_to_end)
        self.behind = lru_cache(32)(self._behind)
        self.scored = lru_cache(None)(self._scored)

    @property
    def base(self) -> Structure:
        """The model without a scenario."""
        return self

    def _resized(self, sizes: tuple[tuple[str, int], ...]) -> Structure:
        given = self.module, dict(sizes)
        kept = self.shelf.fetch(sizes, lambda: _flattened(*given).studied(), later=True)
        return Structure(*given, *kept)

    def _scored(self, source: Source, standardised: bool) -> tuple[Structure, Scored]:
        """With its `prior` and `observe` lines written out."""
        from sdcore.compiler.statistics import score

        scored = score(self.module, source, standardised)
        return Structure(scored.module, self.sizes), scored

    def _behind(self, variables: tuple[Variable, ...]) -> set[Variable]:
        """What their initial values depend on."""
        return graph.reachable(variables, self._initial_needs)

    @cached_property
    def _initial_needs(self) -> dict[Variable, list[Variable]]:
        return links.needs(ir.equations(self.flat.initial))

    @cached_property
    def open_names(self) -> tuple[str, ...]:
        """The parameters that a plan can leave open."""
        flat = self.flat
        free = (v for v in flat.public.values() if v.kind == "param" and v not in flat.controls)
        return tuple(flat.heirs.get(variable, [variable])[0].name for variable in free)

    @cached_property
    def probed(self) -> tuple[Structure, Feedback]:
        """With what the scores of its links need to see."""
        from sdcore.compiler.passes.partials import feedback

        found = feedback(self.flat)
        return Structure(self.module, self.sizes, found.flat), found

    @cached_property
    def sources(self) -> reach.Sources:
        return reach.sources(self.flat)

    @cached_property
    def doubts(self) -> list[Diagnostic]:
        return numerals.doubts(self.flat)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Structure, (self.module, self.sizes)


def _flattened(module: tree.Module, sizes: Mapping[str, int] | None) -> Flat:
    from sdcore.compiler.flatten import flatten

    return flatten(module, sizes)


def specialise(flat: Flat, request: Request) -> Program:
    from sdcore.compiler import passes

    return passes.specialise(flat, request).studied()


class Changed(Structure):
    """A structure with the lines of scenarios written into it."""

    def __init__(self, base: Structure, stages: Stages) -> None:
        from sdcore.compiler import scenarios

        self._base, self._stages = base, stages
        sizes = {extent.variable.name: int(extent.size) for extent in base.flat.extents}
        super().__init__(scenarios.lower(base.module, base.flat, stages), {**sizes, **base.sizes})
        scenarios.refusals.after(self.flat)

    @property
    def base(self) -> Structure:
        return self._base

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Changed, (self._base, self._stages)


class Plan:
    """A program, with its tables and its kernels."""

    def __init__(self, structure: Structure, request: Request) -> None:
        self.flat, self.request = structure.flat, request
        make = partial(specialise, self.flat, request)
        self.program, self.shelf = structure.shelf.fetch(request, make, later=True)
        self._native: dict[tuple[int, bool], NativeKernel] = {}  # by lanes and tuning
        self._work, self._calls = 0.0, 0
        self._tuning: dict[int, Errand] = {}  # by lanes
        self._lock = threading.Lock()

    def kernel(self, engine: str, runs: int, steps: float) -> Kernel:
        """Native code is tuned once the work asked of this plan is worth it.

        Only sweeps and long calls wait for that. The others go on in quick code meanwhile.
        """
        if engine not in ENGINES:
            raise Error(f"unknown engine {engine!r}; choose 'native' or 'numpy'")
        if engine == "numpy":
            return self._reference
        with self._lock:
            lanes = self._lanes(runs, steps)
            if tuned := self._native.get((lanes, True)):
                return tuned
            rounds, quick = steps * -(-runs // lanes), self._native.get((lanes, False))
            if quick and rounds > OUTGROWN * quick.steps:
                quick = None
            when = self._when_to_tune(runs, rounds, quick)
            if when == "now":
                if lanes in self._tuning:
                    self._tuning[lanes].done.wait()
                return self._native.get((lanes, True)) or self._compile(lanes, True)
            kernel = quick or self._compile(lanes, False, rounds)
            if when == "meanwhile" and lanes not in self._tuning:
                self._tuning[lanes] = Errand(partial(self._compile, lanes, True))
            return kernel

    def _when_to_tune(
        self, runs: int, rounds: float, quick: NativeKernel | None
    ) -> Literal["now", "meanwhile", "not yet"]:
        """This counts the call's work. The longer the wait, the surer tuning must be to pay."""
        program, wait = self.program, self.program.nodes / QUICKLY_TUNED
        caution, least = min(max(1, wait) ** 2, BREAKING_EVEN), TUNING_PAYS * program.nodes
        tuned_cost = quick.layout.tuned_cost if quick and wait > 1 else 0
        work = max(1, program.step_cost - tuned_cost) * rounds
        self._work += work
        self._calls += rounds > 0
        due = self._work > caution * least
        # A trial sweep is usually followed by a large one, which should not compile again.
        sweeping = runs > 1 and not self.request.derived and (due or wait < 1)
        if sweeping or work > max(caution, self._patience * (runs == 1)) * least:
            return "now"
        return "meanwhile" if due and self._calls > FIRST_CALLS else "not yet"

    def _compile(self, lanes: int, tuned: bool, steps: float = 0) -> NativeKernel:
        from sdcore.engines.native.kernel import NativeKernel

        kernel = NativeKernel(self.program, lanes, tuned, steps, self.shelf)
        self._native[lanes, tuned] = kernel
        return kernel

    @cached_property
    def _reference(self) -> Kernel:
        from sdcore.engines.numpy.kernel import NumpyKernel

        return NumpyKernel(self.program)

    @cached_property
    def draws(self) -> bool:
        """Whether the program takes random numbers."""
        nodes = (node for equation in self.program.equations for node in ir.walk(equation.value))
        return bool(self.program.varying) and any(isinstance(node, ir.Draw) for node in nodes)

    @cached_property
    def _patience(self) -> float:
        """Less, if loops with limits could make a step far dearer than its estimate."""
        program = self.program
        most = sum(map(ir.cost, program.evaluate + program.advance)) if program.limits else 0
        return max(1, PATIENCE * program.step_cost / max(most, program.step_cost))

    @cached_property
    def breadth(self) -> float:
        """How often a step evaluates each node."""
        return self.program.step_cost / self.program.nodes

    def _lanes(self, runs: int, steps: float) -> int:
        from sdcore.engines.native.jit import vector_lanes

        if runs <= (vector := vector_lanes()):
            return 1 if runs == 1 else vector
        # Several vectors at once hide each other's latency, as long as their values stay at hand.
        worth_the_wait = self.breadth * steps * runs / (2 * vector) > BREAKING_EVEN * TUNING_PAYS
        at_hand = (4 * vector, True) in self._native
        if runs >= (8 * vector if worth_the_wait or at_hand else MANY_RUNS) and self._tiny:
            return 4 * vector
        mostly_saving = STORE_COST * self.program.row.size > self.program.step_cost
        return 2 * vector if self._light else 8 if mostly_saving else vector  # fills a cache line

    @cached_property
    def _tiny(self) -> bool:
        program = self.program
        state = sum(variable.size for variable in program.state if variable in program.varying)
        return program.step_cost < TINY_COST and state <= TINY_STATE and self._light

    @cached_property
    def _light(self) -> bool:
        sizes = [variable.size for variable in self.program.varying]
        return sizes.count(1) < LIGHT_SCALARS and sum(sizes) < LIGHT_ELEMENTS

    def tables(
        self, curves: Mapping[Variable, Mapping[int, tables.Curve]]
    ) -> tuple[Floats, Integers]:
        """The segments and their directory, with `curves` in place of the model's own."""
        if not curves:
            return self._own_tables
        blocks = dict(self._blocks)
        for variable, mode in blocks:
            if variable in curves:
                blocks[variable, mode] = rows = list(blocks[variable, mode])
                for element, points in curves[variable].items():
                    rows[element] = self.flat.segments(variable, points, mode)
        return _join(blocks)

    @cached_property
    def _blocks(self) -> dict[tuple[Variable, str], list[Floats]]:
        blocks = {}
        for variable, mode in self.program.tables:
            curves = [self.flat.tables.get(variable, {}).get(at) for at in range(variable.size)]
            distinct = {id(points): points for points in curves}
            rows = {at: self.flat.segments(variable, c, mode) for at, c in distinct.items()}
            blocks[variable, mode] = [rows[id(points)] for points in curves]
        return blocks

    @cached_property
    def _own_tables(self) -> tuple[Floats, Integers]:
        shelf = self.shelf if self.program.tables else NOWHERE
        return shelf.fetch("tables", lambda: _join(self._blocks), later=self.request.initial)[0]


def _join(blocks: Mapping[tuple[Variable, str], list[Floats]]) -> tuple[Floats, Integers]:
    rows = [np.empty((0, 5)), *(block for table in blocks.values() for block in table)]
    return np.concatenate(rows), np.cumsum([len(block) for block in rows], dtype=np.int64)
