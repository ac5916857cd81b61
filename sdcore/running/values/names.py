"""The variables and elements that a caller names."""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from sdcore.errors import Error, suggest
from sdcore.ir import Variable
from sdcore.ir.dimensions import Dimension
from sdcore.ir.flat import Flat
from sdcore.syntax.tree import key


class Selection(NamedTuple):
    """A variable, and flat offsets of some of its elements. None means all."""

    variable: Variable
    elements: tuple[int, ...] | None = None

    @property
    def offsets(self) -> Sequence[int]:
        return range(self.variable.size) if self.elements is None else self.elements

    @property
    def size(self) -> int:
        return self.variable.size if self.elements is None else len(self.elements)

    @property
    def labels(self) -> list[str]:
        name, dims = self.variable.name, self.variable.dims
        if self.elements is None and dims:
            return [f"{name}[{','.join(own)}]" for own in product(*(d.elements for d in dims))]
        return list(map(self.variable.label, self.offsets))

    @property
    def name(self) -> str:
        single = self.elements is not None and len(self.elements) == 1
        return self.variable.label(*self.offsets) if single else self.variable.name


def _bare(name: str) -> str:
    return key(name.strip().strip('"`'))


def select(flat: Flat, text: str, what: str = "variable") -> Selection:
    """`name`, or `name[...]` with an element or a subrange for each dimension."""
    if not isinstance(text, str):
        raise Error(f"name each {what} with a string, not {text!r}")
    if variable := flat.public.get(key(text)) or flat.public.get(_bare(text)):
        return Selection(variable)
    name, labels = (
        parts.groups() if (parts := re.fullmatch(r"(.*)\[(.*)\]\s*", text)) else (text, "")
    )
    if not (variable := flat.public.get(_bare(name))):
        if what == "parameter" and key(text) in ("dt", "start", "stop", "save_every", "seed"):
            raise Error(f"'{text}' is an option of the run, not a parameter: pass {key(text)}=")
        known = [variable.name for variable in flat.public.values()]
        raise Error(f"unknown {what} '{text}'. {suggest(name, known)}".strip())
    subscripts = [labels] if len(variable.dims) == 1 else labels.split(",")
    if len(subscripts) > len(variable.dims) > 1:  # a label may have a comma of its own
        spelt = [at for at in range(variable.size) if ",".join(variable.subscripts(at)) == labels]
        if len(spelt) == 1:
            return Selection(variable, tuple(spelt))
    if len(subscripts) != len(variable.dims):
        dims = ", ".join(dimension.name for dimension in variable.dims)
        has = f"the dimensions [{dims}]" if dims else "no dimensions"
        raise Error(f"'{text}' does not fit '{variable.name}', which has {has}")
    chosen = [positions(flat, *pair) for pair in zip(subscripts, variable.dims, strict=True)]
    offsets = [0]
    for size, own in zip(variable.shape, chosen, strict=True):
        offsets = [offset * size + position for offset in offsets for position in own]
    return Selection(variable, tuple(offsets))


def positions(flat: Flat, label: str, dimension: Dimension) -> list[int]:
    if _bare(label) in dimension.positions:
        return [dimension.positions[_bare(label)]]
    if (subrange := flat.dimensions.get(_bare(label))) and dimension.holds(subrange.keys):
        return [dimension.positions[element] for element in subrange.keys]
    remedy = suggest(label.strip(), dimension.elements)
    raise Error(f"'{label.strip()}' is not an element of '{dimension.name}'. {remedy}".strip())


def outputs(flat: Flat, names: Iterable[str] | str | None) -> list[Selection]:
    """Each selection is a whole variable or one element."""
    if names is None:
        return [Selection(v) for v in flat.public.values() if v.kind != "table"]
    chosen = []
    for name in [names] if isinstance(names, str) or not isinstance(names, Iterable) else names:
        if name in clock_names(flat) and name not in flat.public:
            continue  # results always have it
        variable, elements = select(flat, name, "output")
        if variable.kind == "table":
            raise Error(f"'{variable.name}' is a table, which has no value of its own to output")
        parts = [None] if elements is None else [(element,) for element in elements]
        chosen += [Selection(variable, part) for part in parts]
    return chosen


def clock_names(flat: Flat) -> tuple[str, ...]:
    """What results call their coordinates along time."""
    return ("time", "date") if flat.calendar else ("time",)


def dimension_names(flat: Flat, variable: Variable) -> list[str]:
    """As results have them: with underscores added until they differ from all other names."""
    names: list[str] = []
    for dimension in variable.dims:
        name = f"{dimension.name}_" if key(dimension.name) in flat.public else dimension.name
        while name in names or name in (*clock_names(flat), "run", "failed"):
            name += "_"
        names.append(name)
    return names


def parameter(flat: Flat, name: str) -> Selection:
    """A key of `params`, which in an equilibrium may be a variable inside a smooth or a delay."""
    hidden = flat.variables.get(name)
    return Selection(hidden) if hidden else select(flat, name, "parameter")


def elements(target: Selection) -> list[Selection]:
    if not target.variable.dims:
        return [Selection(target.variable)]
    return [Selection(target.variable, (offset,)) for offset in target.offsets]
