"""Tables and data series. Every way of reading one becomes a row of straight segments."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sdcore.support.arrays import Floats
from sdcore.syntax.tree import NA

LARGEST = float(np.finfo(float).max)  # stands in for infinity, which times a zero slope is NaN


class Curve(NamedTuple):
    xs: Floats
    ys: Floats


def curve(xs: Sequence[float] | Floats, ys: Sequence[float] | Floats) -> Curve:
    """Points in order of x. Two points at one x make a jump."""
    order = (numbers := np.asarray(xs, float)).argsort(kind="stable")
    return Curve(numbers[order], np.asarray(ys, float)[order])


def _rows(breaks: Floats, x: Any, y: Any, slope: Any) -> Floats:
    """One row per segment: its lower and upper end, a point on it, and its slope."""
    rows = np.empty((len(breaks) + 1, 5))
    rows[0, 0], rows[1:, 0], rows[:-1, 1], rows[-1, 1] = -LARGEST, breaks, breaks, np.inf
    rows[:, 2], rows[:, 3], rows[:, 4] = x, y, slope
    return rows


def _steps(breaks: Floats, levels: Any) -> Floats:
    return _rows(breaks, 0, levels, 0)


def _first_twice(values: Floats) -> Floats:
    return np.concatenate([values[:1], values])


def _interpolate(xs: Floats, ys: Floats, extend: bool = False) -> Floats:
    slopes, widths = np.zeros(len(xs) + 1), xs[1:] - xs[:-1]
    with np.errstate(all="ignore"):
        np.divide(ys[1:] - ys[:-1], widths, out=slopes[1:-1], where=widths > 0)
    if extend:
        slopes[0], slopes[-1] = slopes[1], slopes[-2]
    return _rows(xs, _first_twice(xs), _first_twice(ys), slopes)


def slack(xs: Floats) -> float:
    """Times are multiples of a rounded step, and must still meet the points that they are at."""
    return float(1e-11 * np.abs(xs).max() + 1e-300)


def _reached(xs: Floats, levels: Any) -> Floats:
    return _steps(xs - slack(xs), levels)


def _raw(xs: Floats, ys: Floats) -> Floats:
    near = slack(xs)
    levels = np.full(2 * len(xs) + 1, NA)
    levels[1::2] = ys
    return _steps(np.maximum.accumulate(np.column_stack([xs - near, xs + near]).ravel()), levels)


def _invert(xs: Floats, ys: Floats) -> Floats:
    return _interpolate(*curve(ys, xs))


def _areas(xs: Floats, ys: Floats) -> Floats:
    return _reached(xs, np.concatenate([[0, 0], np.cumsum(np.diff(xs) * (ys[1:] + ys[:-1]) / 2)]))


def _numbered(values: Floats) -> Floats:
    return _steps(np.arange(1, len(values) + 1, dtype=float), _first_twice(values))


MODES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "interpolate": _interpolate,
    "extrapolate": lambda xs, ys: _interpolate(xs, ys, extend=True),
    "hold": lambda xs, ys: _reached(xs, _first_twice(ys)),
    "forward": lambda xs, ys: _steps(xs + slack(xs), np.append(ys, ys[-1])),
    "raw": _raw,
    "invert": _invert,
    # Of the last point at or before x: its number, and the area under the table up to it.
    "count": lambda xs, ys: _reached(xs, np.arange(len(xs) + 1)),
    "area": _areas,
    # The coordinates of the point with a given number, counted from 1.
    "x": lambda xs, ys: _numbered(xs),
    "y": lambda xs, ys: _numbered(ys),
}


# For each way of reading that has a slope, the way that reads that slope.
SLOPES = {mode: f"slope of {mode}" for mode in ("interpolate", "extrapolate", "invert")}
_SLOPED = {slope: mode for mode, slope in SLOPES.items()}


def segments(points: Curve | None, mode: str, missing: float = NA, early: bool = False) -> Floats:
    """The rows of a table. One without points is `missing` everywhere.

    Exactly at a jump a table has the later value, or the earlier one if it is `early`.
    """
    if mode in _SLOPED:
        rows = segments(points, _SLOPED[mode], missing, early)
        return _steps(rows[1:, 0], rows[:, 4])
    if points is None or not len(points.xs):
        return _steps(np.empty(0), 0 if mode == "count" else missing)
    rows = MODES[mode](*points)
    if early and mode in ("interpolate", "extrapolate"):
        again = np.flatnonzero(points.xs[1:] == points.xs[:-1]) + 1
        rows[again, 1] = rows[again + 1, 0] = np.nextafter(points.xs[again], np.inf)
    return rows
