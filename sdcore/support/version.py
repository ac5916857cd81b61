"""The code that this process runs, told apart more finely than by version numbers."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec

import sdcore

# Those that have a part in reading or compiling a model.
LIBRARIES = """
    charset_normalizer h5netcdf h5py llvmlite lxml numpy olefile pandas python_calamine scipy
    xarray xlrd
""".split()  # noqa: SIM905


@cache
def fingerprint() -> str | None:
    """None if a file is newer than the process, which may then be running the old or the new.

    An edit after this does no harm, since no later process can have the same fingerprint.
    """
    try:
        found = [(path, os.stat(path)) for path in _files()]
    except (OSError, ValueError):  # the second, if a library is a stand-in without a file
        return None
    # Unlike the time of writing, that of the last change of status cannot be put back.
    if any(status.st_ctime_ns >= sdcore._IMPORTED for _, status in found):
        return None
    return repr([sys.version, *((p, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in found)])


def _files() -> Iterator[str]:
    for library in map(find_spec, LIBRARIES):
        if library and library.origin:
            yield library.origin
    translators = find_spec("sdcore.translators")
    assert translators and translators.submodule_search_locations
    folders = [*sdcore.__path__, *translators.submodule_search_locations]
    for folder in folders:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.endswith((".py", ".sd")):
                yield entry.path
            elif entry.is_dir() and entry.name != "__pycache__" and entry.path not in folders:
                folders.append(entry.path)
