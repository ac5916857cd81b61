"""What the scripts that go through the corpus have in common."""

import tempfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import sdcore

Case = dict[str, str]


def load(case: Case, corpus: Path) -> sdcore.Model:
    data = [corpus / path for path in case["data"].split(";") if path]
    alias, _, path = case["files"].partition("=")
    files = {alias: corpus / path} if alias else None
    return sdcore.load(corpus / case["model"], data or None, files)


def named(cases: Iterable[Case], names: list[str]) -> list[Case]:
    """Those whose name contains one of these, or all if there are none."""
    return [case for case in cases if any(name in case["model"] for name in names or [""])]


def judge(cases: Iterable[Case], fault: Callable[[Case, Path], str]) -> int:
    """Report what `fault` finds in each case, given an empty folder. Gives the exit status."""
    warnings.simplefilter("ignore")
    passed = failed = 0
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            miss = fault(case, Path(folder))
        passed, failed = passed + (not miss), failed + bool(miss)
        if miss:
            print(f"FAIL {case['model']} {miss}", flush=True)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0
