"""Increments, which Stella keeps on the sliders and switches of its interface."""

import math
from contextlib import suppress
from dataclasses import replace

from lxml import etree

from sdcore.sketch import SWITCH
from sdcore.syntax import tree
from sdcore.translators.xmile.expressions import XMILE
from sdcore.translators.xmile.project import Project


def apply(project: Project, variables: list[tree.Variable]) -> list[tree.Variable]:
    """A variable without a range of its own takes that of its device."""
    devices: dict[str, tree.Bounds] = {}
    for view in project.root.all("model", "views", "view"):
        for device in (d for d in view.children if d.tag in ("slider", "knob", "switch")):
            names = (XMILE.unquote(e.get("name").partition("[")[0]) for e in device.all("entity"))
            if bounds := SWITCH if device.tag == "switch" else slider_bounds(device.element):
                devices |= {found.name: bounds for n in names if (found := project.find(n, ""))}
    return [_ranged(v, devices[v.name]) if v.name in devices else v for v in variables]


def slider_bounds(slider: etree._Element) -> tree.Bounds | None:
    with suppress(ValueError):
        low, high = float(slider.get("min", "")), float(slider.get("max", ""))
        increment = float(slider.get("increment") or slider.get("interval", "0"))
        if math.isfinite(high - low + increment):
            return tree.Bounds(low, high, increment or None)
    return None


def _ranged(variable: tree.Variable, device: tree.Bounds) -> tree.Variable:
    own = device if variable.bounds == tree.Bounds() else variable.bounds
    return replace(variable, bounds=replace(own, increment=device.increment))
