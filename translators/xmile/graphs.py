"""Graphical functions."""

import numpy as np

from sdcore.errors import Fault
from sdcore.syntax import tree
from sdcore.translators.xmile.document import Node

MODES = {"continuous": "interpolate", "extrapolate": "extrapolate", "discrete": "hold"}


def mode(graph: Node) -> str:
    kind = "discrete" if graph.flag("discrete") else graph.get("type", "continuous").lower()
    if kind not in MODES:
        remedy = f"Use one of: {', '.join(MODES)}."
        raise graph.unsupported(f"a graphical function of type '{kind}'", remedy)
    return MODES[kind]


def points(graph: Node) -> tree.Points:
    xs, ys = _numbers(graph.find("xpts")), _numbers(graph.find("ypts"))
    if not xs and (scale := graph.find("xscale")):
        xs = spread(scale.number(scale.get("min")), scale.number(scale.get("max")), len(ys))
    if not ys or len(xs) != len(ys):
        message = f"the graphical function has {len(xs)} values of x and {len(ys)} of y"
        raise Fault.table(message, graph.span, "Give <ypts>, and <xscale> or as many <xpts>.")
    return tree.Points(xs, ys, span=graph.span)


def spread(low: float, high: float, count: int) -> tuple[float, ...]:
    """Evenly spaced values of x. Dividing last keeps whole numbers exact, as steps need."""
    return tuple((low + (high - low) * np.arange(count) / max(1, count - 1)).tolist())


def _numbers(node: Node | None) -> tuple[float, ...]:
    if not node:
        return ()
    separator = node.get("sep") or ","
    items = node.text.rstrip(separator).split(separator) if node.text else []
    return node.numbers(items)
