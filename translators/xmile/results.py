"""The series of a run in Stella's `.isdb` file, which is an SQLite database."""

import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np

from sdcore.errors import Error, suggest
from sdcore.support import traces
from sdcore.support.arrays import Floats
from sdcore.support.files import read_bytes
from sdcore.translators.data.points import Series, constant, points, unquoted

SIGNATURE = b"SQLite format 3\0"
TABLES = {"models", "variables", "tuples", "runs", "run_data"}
ROOT = -1  # as a model's parent
DAMAGE = (sqlite3.Error, LookupError, TypeError, ValueError, AttributeError, RecursionError)


def read_isdb(path: Path, run: str | None = None) -> dict[str, Series]:
    """A series for each element. `run` is a run's name, needed if the file holds several."""
    content = read_bytes(path)
    if not content.startswith(SIGNATURE):
        raise Error(f"{path} is not a Stella run database")
    log = path.with_name(f"{path.name}-wal")
    if traces.look(traces.size, log):
        raise Error(f"the latest runs of {path} are still in {log.name}; close the model in Stella")
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            # Bytes 18 and 19 may ask for a log on disk, which a copy in memory cannot have.
            database.deserialize(content[:18] + b"\1\1" + content[20:])
            query = "SELECT name FROM sqlite_master WHERE type = 'table'"
            tables = {name for (name,) in database.execute(query)}
            if not tables >= TABLES:
                raise Error(f"{path} is not a Stella run database")
            name, number = _choose(database, path, run)
            series = _series(database, number, "run_time" in tables)
    except DAMAGE as error:
        raise Error(f"{path} is damaged or cut short: {error}") from error
    if not series:
        raise Error(
            f"the run '{name}' in {path} has no series; "
            "the results of a sensitivity analysis cannot be read"
        )
    return series


def _choose(database: sqlite3.Connection, path: Path, wanted: str | None) -> tuple[str, int]:
    rows = database.execute("SELECT name, id FROM runs ORDER BY id").fetchall()
    uses = Counter(name for name, _ in rows)
    runs = {name if uses[name] == 1 else f"{name} #{number}": number for name, number in rows}
    if not runs:
        raise Error(f"{path} holds no runs; run the model in Stella and save it")
    if wanted is None and len(runs) == 1:
        [wanted] = runs
    choices = f"Name one with run= or --run: {', '.join(map(repr, runs))}."
    if wanted is None:
        raise Error(f"{path} holds {len(runs)} runs. {choices}")
    if wanted not in runs:
        raise Error(f"{path} has no run {wanted!r}. {suggest(str(wanted), runs, choices)}")
    return wanted, runs[wanted]


def _series(database: sqlite3.Connection, run: int, may_list_times: bool) -> dict[str, Series]:
    query = "SELECT starttime, dt, saveint FROM runs WHERE id = ?"
    start, dt, save = database.execute(query, [run]).fetchone()
    query = "SELECT times FROM run_time WHERE run = ? AND numvals > 0"
    listed = database.execute(query, [run]).fetchone() if may_list_times else None
    prefixes = _prefixes(database)
    rows = database.execute(
        "SELECT variables.model, variables.name, tuples.tuple, count, numvals, data FROM run_data"
        " JOIN variables ON variables.id = variable LEFT JOIN tuples ON tuples.id = run_data.tuple"
        " WHERE run = ? AND numvals > 0 ORDER BY variable, run_data.tuple",
        [run],
    )
    series: dict[str, Series] = {}
    axes: dict[int, Floats] = {}  # by length, so that series share them
    for model, name, elements, count, stored, content in rows:
        label = prefixes[model] + _spelled(name)
        if elements:
            label += f"[{','.join(map(_spelled, elements.strip('[]').split(',')))}]"
        if label in series:
            raise ValueError(f"it has two series for '{label}'")
        values = np.frombuffer(content, "<f8", stored)
        if stored not in axes:
            regular = np.round(start + np.arange(stored) * (save or dt), 10)
            axes[stored] = np.frombuffer(listed[0], "<f8", stored) if listed else regular
        timeless = stored == 1 < count
        series[label] = constant(values[0]) if timeless else points(axes[stored], values, label)
    return series


def _prefixes(database: sqlite3.Connection) -> dict[int, str]:
    """The path of modules that comes before the names of each model's variables."""
    rows = database.execute("SELECT id, name, parent FROM models")
    models = {at: (name, parent) for at, name, parent in rows}

    def prefix(at: int) -> str:
        name, parent = models[at]
        return "" if parent == ROOT else f"{prefix(parent)}{_spelled(name)}."

    return {at: prefix(at) for at in models}


def _spelled(name: str) -> str:
    return " ".join(unquoted(name).replace("\\n", " ").replace("_", " ").split())
