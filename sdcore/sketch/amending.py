"""An author's sketch of a model that has since been imported or changed."""

from collections.abc import Collection
from dataclasses import replace

from sdcore.ir.flat import Flat
from sdcore.sketch import Box, Label, Link, Shape, Sketch, View, layout
from sdcore.sketch.network import Network
from sdcore.syntax.tree import key


def prefixed(sketch: Sketch, prefix: str) -> Sketch:
    """For a model that is imported with an alias."""
    if not prefix:
        return sketch

    def view(old: View) -> View:
        new = {s: replace(s, name=s.name and prefix + s.name) for s in old.shapes}
        return replace(old.replacing(new), title=prefix + old.title)

    sliders = {prefix + name: bounds for name, bounds in sketch.sliders.items()}
    charted = [prefix + name for name in sketch.charted]
    typed = [prefix + name for name in sketch.typed]
    radios = [[prefix + name for name in group] for group in sketch.radios]
    return Sketch(list(map(view, sketch.views)), charted, sliders, sketch.remarks, typed, radios)


def amended(sketch: Sketch, flat: Flat, changed: Collection[str]) -> Sketch:
    """The arrows into the `changed` variables follow their new equations."""
    network = Network(flat)
    piped = {(f.variable, end) for f in network.flows(network.variables) for end in f[1:]}
    variables = (flat.public[name] for name in sorted(changed) if name in flat.public)
    causes = {
        key(v.name): {key(c.name): c.name for c in network.causes[v] if (c, v) not in piped}
        for v in variables
    }
    return replace(sketch, views=[_view(view, causes) for view in sketch.views])


def _view(view: View, causes: dict[str, dict[str, str]]) -> View:
    def holds(link: Link) -> bool:
        target = key(link.target.name)
        return target not in causes or key(link.source.name) in causes[target]

    # The new equation may have turned a polarity round.
    links = [
        replace(link, mark="", delayed=False) if key(link.target.name) in causes else link
        for link in filter(holds, view.links)
    ]
    shapes, room = list(view.shapes), layout.Page()
    room.take(box for shape in shapes for box in shape.boxes)
    linked = {(key(link.source.name), key(link.target.name)) for link in links}
    targets = {key(s.name): s for s in shapes if key(s.name) in causes and not s.shadow}
    for word, target in targets.items():
        for cause, name in causes[word].items():
            if cause == word or (cause, word) in linked:
                continue
            if not (shown := [shape for shape in shapes if key(shape.name) == cause]):
                label = Label.wrapped(name.replace("_", " "), layout.LABEL_WIDTH)
                centre = target.centre + room.claim(Box(target.centre, label.half))
                shapes += (shown := [Shape("text", centre, label=label, name=name, shadow=True)])
            links.append(Link(min(shown, key=lambda s: abs(s.centre - target.centre)), target))
    return replace(view, shapes=shapes, links=links)
