"""The last release, copied out of git, so that a benchmark can time it beside the checkout."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

RELEASE = "fc3eb35"
CHECKOUT = Path(__file__).parents[2]


@cache
def folder():
    """A temporary folder with the release laid out as it is installed, to put on PYTHONPATH."""
    home = Path(tempfile.mkdtemp(prefix="sdcore-released-"))
    atexit.register(shutil.rmtree, home)
    parts = ["sdcore", "translators", "models"]
    archive = home / "release.zip"
    subprocess.run(["git", "archive", "-o", archive, RELEASE, *parts], cwd=CHECKOUT, check=True)
    shutil.unpack_archive(archive, home)
    for part in parts[1:]:
        (home / part).rename(home / "sdcore" / part)
    return home


def python(*arguments, released, cache=None):
    """Run Python on the release or on the checkout, and give what it prints.

    `cache` is the folder to work in, which has sdcore's cache. Otherwise a new one is.
    """
    paths = [folder()] if released else []
    paths += [Path(__file__).parent, *filter(None, [os.environ.get("PYTHONPATH")])]
    with tempfile.TemporaryDirectory() as scratch:
        settings = {
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "PYTHONDONTWRITEBYTECODE": "",  # an installed package has its bytecode
            "PYTHONWARNINGS": "ignore",
            "SDCORE_CACHE": str(cache or scratch),
        }
        home = cache or scratch
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, cwd=home, env=os.environ | settings, text=True)


def settle():
    """Wait for any code that is being tuned, which the release never leaves to a thread."""
    if errands := sys.modules.get("sdcore.support.errands"):
        errands.finish()


def both(script, *arguments):
    """What a script prints as JSON, on the checkout and then on the release."""
    return [json.loads(python("-c", script, *arguments, released=r)) for r in (False, True)]
