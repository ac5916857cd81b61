"""The files that a model names, as its author's computer spelled them."""

from pathlib import Path, PureWindowsPath

from sdcore.errors import Error, suggest
from sdcore.support import traces


def find_file(folder: Path, name: str) -> Path:
    """The file `name` relative to `folder`, whichever slashes and letter case it is written with.

    An absolute path that leads nowhere loses its leading folders one by one, since models are
    often moved together with their files and away from the place that they name.
    """
    written = PureWindowsPath(name.strip())
    parts = written.parts[bool(written.anchor) :]
    tails = range(len(parts) if written.anchor else 1)
    try:
        if traces.look(Path.is_file, exact := folder / name):
            return exact
        for first in tails:
            if found := _follow(folder, parts[first:]):
                return found
        remedy = suggest(written.name, [entry.name for entry in folder.iterdir()])
    except OSError as error:
        remedy = f"{error.strerror}."
    raise Error(f"cannot find the file '{name}' from {folder.absolute()}. {remedy}".strip(". "))


def _follow(path: Path, parts: tuple[str, ...]) -> Path | None:
    for part in parts:
        if not traces.look(Path.is_dir, path):
            return None
        path = traces.look(traces.alike, path, part)
    return path if traces.look(Path.is_file, path) else None
