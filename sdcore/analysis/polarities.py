"""What the links of a diagram say: their signs, and which act late or only at the start."""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal

import numpy as np

from sdcore.analysis.loops import Gains
from sdcore.ir import Variable, graph
from sdcore.ir.flat import Flat
from sdcore.running.job import Job
from sdcore.support.arrays import Floats

Pair = tuple[str, str]  # the names of a cause and of its effect
Timing = Literal["prompt", "delayed", "initial"]
EFFORT = 2e7  # for one link, so that a delay of many thousand steps cannot hold up a diagram


def signs(job: Job, pairs: Collection[Pair]) -> Mapping[Pair, int]:
    """1 or -1, or 0 for a link that never acts in the run, or that acts both ways."""
    known, unknown = job.flat.variables, _short_of_data(job)
    pairs = [pair for pair in pairs if known[pair[1]] not in unknown]
    gains = Gains(job, {known[effect] for _, effect in pairs})
    found = {}
    for cause, effect in pairs:
        seen: set[int] = set()
        for rise in _rises(known[cause].size, len(gains.times)):
            response = gains.pass_on(known[cause], rise, known[effect], EFFORT)
            seen |= {sign for sign in (1, -1) if (sign * response > 0).any()}
            if len(seen) > 1:
                break
        found[cause, effect] = sum(seen)
    return found


def _rises(size: int, moments: int) -> Iterator[Floats]:
    """All elements together, and then one at each moment, since they may pull opposite ways."""
    yield np.ones((size, moments))
    if size > 1:
        chosen = np.arange(moments) * max(1, size // moments) % size
        yield 1.0 * (np.arange(size)[:, None] == chosen)


def _short_of_data(job: Job) -> set[Variable]:
    """What follows from a data series without values. Its `na` would pass for a negative number."""
    given = {setting.target.variable for setting in job.in_force}
    return graph.reachable(job.flat.unsupplied.keys() - given, job.flat.causes.uses)


def timing(flat: Flat, cause: Variable, effect: Variable) -> Timing:
    """A stock's own accumulation is no delay, but that hidden in a smooth or a pipeline is."""
    own = [equation for equation in flat.definitions[effect] if equation.role != "init"]
    behind = list(flat.causes.behind(own, initial=False, tables=True))
    if effect.kind != "table" and all(node.variable is not cause for _, node in behind):
        return "initial"
    memories = {e for e, _ in behind if e.variable is not effect and e.role != "value"}
    remembered = {node.variable for _, node in flat.causes.behind(memories, initial=False)}
    return "delayed" if cause in remembered and cause in flat.changing else "prompt"
