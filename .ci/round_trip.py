#!/usr/bin/env python3
"""Convert each case that has expected results to .sd and back, and judge both files.

python .ci/round_trip.py SHARED                 SHARED holds conformance.py and corpus/
python .ci/round_trip.py SHARED world3 delay    cases whose name contains one of these
python .ci/round_trip.py SHARED --across        also from .sd to the other tool's format
"""

import argparse
import runpy
import sys
from pathlib import Path

import cases

import sdcore
from sdcore.io.saving import save


def convert(case: dict[str, str], corpus: Path, target: Path) -> dict[str, str]:
    """The same case for the converted model, which finds its own data."""
    save(cases.load(case, corpus), target)
    return case | {"model": str(target), "data": "", "files": ""}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("shared", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--format", choices=["vensim", "binary", "xmile"])
    parser.add_argument("--engine", choices=["native", "numpy"], default="native")
    parser.add_argument("--across", action="store_true")
    args = parser.parse_args()
    conformance = runpy.run_path(str(args.shared / "conformance.py"))
    corpus, options = args.shared.resolve() / "corpus", {"engine": args.engine}

    def fault(case: dict[str, str], suffixes: list[str], folder: Path) -> str:
        source = case
        for suffix in suffixes:
            try:
                converted = convert(source, corpus, folder / f"model{suffix}")
            except sdcore.Error as error:
                return f"to {suffix}: {' '.join(str(error).split())[:200]}"
            if miss := conformance["judge"](converted, corpus, options):
                return f"as {suffix}: {miss}"
            source = converted if suffix == ".sd" else source
        return ""

    def kind(case: cases.Case) -> str:
        return str(conformance["FORMATS"].get(Path(case["model"]).suffix.lower(), "xmile"))

    def there_and_back(case: cases.Case, folder: Path) -> str:
        home, other = (".xmile", ".mdl") if kind(case) == "xmile" else (".mdl", ".xmile")
        return fault(case, [".sd", home, *[other] * args.across], folder)

    named = cases.named(conformance["read_cases"](corpus), args.names)
    chosen = [case for case in named if case["expected"] and args.format in (None, kind(case))]
    return cases.judge(chosen, there_and_back)


if __name__ == "__main__":
    sys.exit(main())
