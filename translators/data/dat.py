"""Vensim's `.dat` format: a name on a line of its own, then a time and a value on each line."""

import re
from pathlib import Path

from sdcore.errors import Error
from sdcore.support.files import read_text
from sdcore.translators.data import numbers
from sdcore.translators.data.points import Series, identity, points, unquoted
from sdcore.translators.data.tables import GAP

NAME = re.compile(r'(?:"[^"]*+"|[^"/<\t])*+')  # a time base or a comment may follow
TIME_BASE = re.compile(r"\s*<([^<>]+)>")


def read_dat(path: Path) -> dict[str, Series]:
    lines = [line.strip() for line in read_text(path).rstrip("\x1a").split("\n")]
    pairs = {n: line.split()[:2] for n, line in enumerate(lines) if re.match(r"[-+]?\.?\d", line)}
    mark = numbers.decimal_mark([text for pair in pairs.values() for text in pair], ".")
    found: dict[str, tuple[str, list[float], list[float]]] = {}
    current = None
    for number, line in enumerate(lines):
        if number in pairs:
            time, *rest = (numbers.meaning(text, mark) for text in pairs[number])
            value = "" if not rest else "nan" if GAP.fullmatch(str(rest[0])) else rest[0]
            if not (
                current and isinstance(time, float) and (isinstance(value, float) or value == "nan")
            ):
                problem = "is not a time and a value" if current else "comes before any name"
                raise Error(f"{path}, line {number + 1}: '{line[:80]}' {problem}")
            current[1].append(time)
            current[2].append(float(value))
        elif name := NAME.match(line)[0].strip():  # type: ignore[index]
            if (base := TIME_BASE.match(line, len(name))) and identity(base[1]) != "time":
                raise Error(
                    f"{path}, line {number + 1}: the time base '{base[1]}' is not supported; "
                    "give the times as the model's Time"
                )
            # A name may come again, with more points.
            current = found.setdefault(identity(name), (unquoted(name), [], []))
    if not pairs:
        raise Error(f"{path} has no series: each needs a name, then lines of a time and a value")
    return {name: points(t, v, f"'{name}' in {path}") for name, t, v in found.values()}
