"""Moving names off one another, where a file says only roughly where they go."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from sdcore.sketch import Box, Label, Point, Shape, View, beside, columns
from sdcore.support.arrays import Floats

SIDES = (1j, -1j, 1, -1, 1 + 1j, -1 + 1j, 1 - 1j, -1 - 1j)
WIDTHS = (100, 150, 65, 230)
SIZES = (1, 0.9)
PIPE = 3 + 3j
PIPE_WEIGHT = 0.5  # a name can be read across a pipe, though not as well
TOUCH = 12  # square pixels of overlap that do no harm
ROUNDS = 2


def untangled(view: View) -> View:
    """A `loose` name that lies on something goes to the clearest place around its shape."""
    shapes = [shape for shape in view.shapes if shape.kind != "frame"]
    if not any(shape.loose for shape in shapes):
        return view
    stretches = (pair for pipe in view.pipes for pair in pairwise(pipe.points))
    boxes = [Box(s.centre + s.offset, s.label.half) for s in shapes]
    boxes += [Box(s.centre, s.half) for s in shapes]
    boxes += [Box((a + b) / 2, _size((b - a) / 2) + PIPE) for a, b in stretches]
    centres, halves = columns(boxes)
    weights = np.where(np.arange(len(boxes)) < 2 * len(shapes), 1, PIPE_WEIGHT)

    def overlaps(at: int, places: list[Shape]) -> Floats:
        centre, half = np.array([(s.centre + s.offset, s.label.half) for s in places]).T[..., None]
        areas = weights
        for part in np.real, np.imag:
            upper = np.minimum(part(centre + half), part(centres + halves))
            lower = np.maximum(part(centre - half), part(centres - halves))
            areas = areas * (upper - lower).clip(0)
        return np.delete(areas, [at, len(shapes) + at], axis=1).sum(axis=1)

    placed = list(shapes)
    for at, shape in [pair for pair in enumerate(shapes) if pair[1].loose] * ROUNDS:
        if overlaps(at, [placed[at]])[0] > TOUCH:
            places = [shape, *_places(shape)]
            best = placed[at] = places[np.maximum(overlaps(at, places), TOUCH).argmin()]
            centres[at], halves[at] = best.centre + best.offset, best.label.half
    return view.replacing(dict(zip(shapes, placed, strict=True)))


def _size(point: Point) -> Point:
    return complex(abs(point.real), abs(point.imag))


def _places(shape: Shape) -> Iterator[Shape]:
    """Those nearest to the author's come first."""
    text = " ".join(shape.label.lines)
    sides = sorted(SIDES, key=lambda side: -(side.conjugate() * shape.offset).real / abs(side))
    for size in SIZES:
        labels = [Label.wrapped(text, width, size * shape.label.size) for width in WIDTHS]
        for side in sides:
            for label in labels:
                yield replace(shape, label=label, offset=beside(shape.half, label, side))
