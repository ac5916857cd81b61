"""Keeping a panel up to date with the files that it was read from."""

import threading
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

from sdcore.errors import Error
from sdcore.support import files
from sdcore.views.explore.panel import Panel


class Session:
    """After a save that breaks the model, the last good panel stays, beside the `error`."""

    def __init__(self, load: Callable[[], Panel]) -> None:
        self._load = load
        self._stamps: dict[Path, object] = {}
        self._lock = threading.Lock()
        self.panel = self._read()
        # Versions are random, so that a page can tell if the server was started again.
        self.version, self.error = uuid4().hex, ""

    def refresh(self) -> None:
        with self._lock:
            if any(_stamp(path) != stamp for path, stamp in self._stamps.items()):
                try:
                    self.panel = self._read()
                    self.version, self.error = uuid4().hex, ""
                except Error as error:
                    self.error = str(error)

    def _read(self) -> Panel:
        # Known files are stamped first, so that a save during a slow load is not missed.
        before = {path: _stamp(path) for path in self._stamps}
        read: set[Path] = set()
        token = files.inputs.set(read)
        try:
            return self._load()
        finally:
            files.inputs.reset(token)
            self._stamps = {path: _stamp(path) for path in read} | before


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size
