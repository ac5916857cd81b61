"""A vendor's model as its owner would have written it in `.sd`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sdcore.sketch import Sketch, View
from sdcore.syntax import tree
from sdcore.syntax.parser import RESERVED
from sdcore.syntax.printer import PLAIN
from sdcore.syntax.tree import Expr, Variable, key
from sdcore.translators.writers.plain import FreshNames

KINDS = ("stock", "state", "flow", "aux", "data", "table", "param")  # their order within a group
# Both vendors put remarks in braces, which a quoted name may hold too.
BRACED = re.compile(r'"(?:[^"\\]|\\.)*+"|\{([^{}]*+)\}')


def tailored(module: tree.Module, sketch: Sketch) -> tuple[tree.Module, dict[str, list[str]]]:
    """The module, and the remarks that go below each group's line. Those of "" head the file."""
    variables = [item for item in module.body if isinstance(item, Variable)]
    dimensions = [item for item in module.body if isinstance(item, tree.Dimension)]
    components = [item for item in module.body if isinstance(item, tree.Component)]
    rest = [item for item in module.body if isinstance(item, tree.Use | tree.Check | tree.Observe)]
    labels = {key(name) for item in dimensions for name in (item.name, *item.elements)}
    named = (item.name for item in module.body if isinstance(item, tree.Named))
    names = FreshNames([*labels, *named])
    variables = [_with_remarks(variable) for variable in variables]
    if not module.clock.averaged:  # in which case results show a flow unlike an auxiliary
        variables = _with_flows(variables)
    variables = [new for variable in variables for new in _with_named_graph(variable, names)]
    groups = _groups(variables, views := sketch.views if module.clock.rules == "vensim" else ())
    spellings = _spellings(variables, labels)
    variables = [_respelled(v, spellings, groups.get(key(v.name), v.group)) for v in variables]
    body = (*dimensions, *components, *(variables := _in_order(variables, views)), *rest)
    synonyms = tuple(dict.fromkeys(module.synonyms))
    return replace(module, body=body, synonyms=synonyms), _remarks(sketch, variables)


def _remarks(sketch: Sketch, variables: Sequence[Variable]) -> dict[str, list[str]]:
    """The comments on the author's groups, and the notes on the views."""
    texts: dict[str, list[str]] = defaultdict(list)
    for title, text in sketch.remarks:
        texts[title].append(text)
    for view in sketch.views:
        notes = (shape for shape in view.shapes if shape.kind in ("note", "frame"))
        for note in sorted(notes, key=lambda note: (note.centre.imag, note.centre.real)):
            if key(text := " ".join(note.label.lines)) not in ("", key(view.title)):
                texts[view.title].append(text)
    groups, opening = {variable.group for variable in variables}, texts.pop("", [])
    for title, (first, *rest) in texts.items():
        opening += [] if title in groups else [f"{title}: {first}", *rest]
    return {**texts, "": opening}


def _with_remarks(variable: Variable) -> Variable:
    """What the author wrote inside an equation joins its comment."""
    texts = (equation.span.text for equation in variable.equations if equation.span)
    remarks = [remark for text in texts if "{" in text for remark in BRACED.findall(text)]
    if not remarks:
        return variable
    found = (" ".join(remark.split()) for remark in remarks)
    return replace(variable, doc=" ".join(filter(None, dict.fromkeys([variable.doc, *found]))))


def _with_flows(variables: Sequence[Variable]) -> list[Variable]:
    """A rate that only adds and subtracts variables becomes `inflow` and `outflow` lines."""
    kinds = {key(variable.name): variable.kind for variable in variables}
    flows, found = set(), []
    for variable in variables:
        rates = [equation for equation in variable.equations if equation.role == "rate"]
        terms = [term for rate in rates for term in tree.terms(rate.value)]
        named = [
            (sign, term)
            for sign, term in terms
            if isinstance(term, tree.Name) and kinds.get(key(term.name), "stock") != "stock"
        ]
        if terms and len(named) == len(terms):
            flows |= {key(name.name) for _, name in named}
            if len(rates) == 1 and not (rates[0].where or rates[0].excepts or variable.inflows):
                variable = replace(
                    variable,
                    equations=tuple(e for e in variable.equations if e.role != "rate"),
                    inflows=tuple(name for sign, name in named if sign > 0),
                    outflows=tuple(name for sign, name in named if sign < 0),
                )
        found.append(variable)
    flows = {word for word in flows if kinds[word] == "aux"}
    return [replace(v, kind="flow") if key(v.name) in flows else v for v in found]


def _with_named_graph(variable: Variable, names: FreshNames) -> Iterator[Variable]:
    """The points of a graphical function become a table, which can then be changed by name."""
    match own := variable.equations[0] if len(variable.equations) == 1 else None:
        case tree.Equation("value", tree.Call(function, (tree.Points() as points, x, *how))):
            modes = [mode.value for mode in how if isinstance(mode, tree.Text)] or ["interpolate"]
            if function.name in ("lookup", "std.lookup") and modes[0] in tree.MODES:
                name = names.fresh(f"{variable.name} table")
                read = replace(own, value=tree.Call(tree.Name(name), (x,)))
                yield replace(variable, equations=(read,))
                equations = (tree.Equation("value", points),)
                yield Variable("table", name, (), equations, group=variable.group, mode=modes[0])
                return
    yield variable


def _groups(variables: Sequence[Variable], views: Sequence[View]) -> dict[str, str]:
    """For each variable's key, the view that defines it, if any does."""
    homes: dict[str, str] = {}
    for view in views:
        for shape in view.shapes:
            if shape.name and not shape.shadow:
                homes.setdefault(key(shape.name), view.title)
    if len(set(homes.values())) < 2:
        return {}
    # What is not drawn goes with a variable that uses it, or else with one that it uses.
    own = {key(v.name): v for v in variables if key(v.name) in homes or key(v.group) != "control"}
    reads = {
        word: [read for n in tree.names(*tree.expressions(v)) if (read := key(n.name)) in own]
        for word, v in own.items()
    }

    def gather(placed: list[str]) -> None:
        for word in placed:
            placed += (new := [read for read in reads[word] if read not in homes])
            homes.update(dict.fromkeys(new, homes[word]))

    gather([word for word in homes if word in own])
    for word in own:
        if word not in homes and (known := [homes[r] for r in reads[word] if r in homes]):
            homes[word] = known[0]
            gather([word])
    return homes


def _in_order(variables: Sequence[Variable], views: Sequence[View]) -> list[Variable]:
    """By group, and then by kind."""
    titles = ["", *(view.title for view in views), *(variable.group for variable in variables)]
    order = {title: at for at, title in enumerate(dict.fromkeys(titles))}
    return sorted(variables, key=lambda v: (order[v.group], KINDS.index(v.kind)))


def _spellings(variables: Sequence[Variable], labels: set[str]) -> dict[str, str]:
    """Equations need no backticks for a name that only has spaces. Results keep its spelling."""
    joined = {key(v.name): "_".join(v.name.split()) for v in variables}
    # Between a variable and a dimension of one name, the spelling decides.
    return {
        word: name
        for word, name in joined.items()
        if PLAIN.fullmatch(name) and word not in labels and word not in RESERVED
    }


def _respelled(variable: Variable, spellings: Mapping[str, str], group: str) -> Variable:
    def name(old: tree.Name) -> tree.Name:
        return tree.Name(spellings.get(key(old.name), old.name), old.subscripts, old.outer)

    def rule(node: Expr) -> Expr:
        if isinstance(node, tree.Call):
            return tree.Call(name(node.function), node.args, node.keywords)
        return name(node) if isinstance(node, tree.Name) else node

    equations = [
        tree.Equation(e.role, tree.rewrite(e.value, rule), e.where, e.excepts)
        for e in variable.equations
    ]
    inflows, outflows = tuple(map(name, variable.inflows)), tuple(map(name, variable.outflows))
    return replace(
        variable, equations=tuple(equations), inflows=inflows, outflows=outflows, group=group
    )
