"""Reading a table through the segment that each lane used last, which seldom changes."""

from sdcore.engines.native.assembler import Value
from sdcore.engines.native.operations import extreme
from sdcore.ir.tables import LARGEST

SEGMENT = 5  # numbers in a table's row: its lower and upper end, a point on it, and its slope
CACHE = SEGMENT + 1  # a copy of a row, and its number. All start as NaN, so the first read misses.


def lookup(cache: Value, segments: Value, directory: Value, table: Value, x: Value) -> Value:
    function, arguments = x.function, (cache, segments, directory, table, x)
    seek = function.module.once("sd.seek", _seek, *arguments)
    return function.branch(
        function.any(_outside(x, _cached(cache, 0, x), _cached(cache, 1, x))),
        lambda: function.call(seek, *arguments),
        lambda: _line(x, *(_cached(cache, column, x) for column in range(2, SEGMENT))),
        rare=True,
    )


def _cached(cache: Value, column: int, like: Value, kind: str = "double") -> Value:
    return like.function.load(cache, column * like.width, kind, like.wide)


def _outside(x: Value, low: Value, high: Value) -> Value:
    return x.function.binary("!>=", x, low) | x.function.binary("!<", x, high)


def _line(x: Value, x0: Value, y0: Value, slope: Value) -> Value:
    return y0 + (x - x0) * slope


def _seek(cache: Value, segments: Value, directory: Value, table: Value, x: Value) -> Value:
    """Try the neighbouring row, and search by halves if any lane has gone further."""
    function = x.function
    x = extreme(function, "<", LARGEST, extreme(function, ">", -LARGEST, x))
    first, end = (function.load(directory, table + at, "i64") for at in (0, 1))

    def keep(row: Value) -> tuple[Value, Value]:
        """Whether a lane is outside its row, and the result if none is."""
        fields = function.records(segments, row * SEGMENT, SEGMENT)
        for column, field in enumerate([*fields, row]):
            function.store(field, cache, column * x.width)
        return function.any(_outside(x, *fields[:2])), _line(x, *fields[2:])

    def halve(row: Value, rows: Value) -> tuple[Value, Value, Value]:
        middle, left = row + (rows >> 1), rows - (rows >> 1)
        above = function.load(segments, middle * SEGMENT) <= x
        return function.any(left > 1), function.select(above, middle, row), left

    def search() -> Value:
        row, _ = function.repeat([function.coerce(first, wide=x.wide), end - first], halve)
        return keep(row)[1]

    below, above = x < _cached(cache, 0, x), x >= _cached(cache, 1, x)
    row = _cached(cache, SEGMENT, x, "i64") + below.cast("sext", "i64") - above.cast("sext", "i64")
    missed, result = keep(function.select(row < end, row, first))
    return function.branch(missed, search, lambda: result, rare=True)
