"""Imports point the way that docs/architecture.md shows."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = """
    errors support syntax ir compiler.statistics compiler.traits compiler.scenarios
    compiler.flatten compiler.passes engines running analysis sketch translators io experiments
    views model comparing models publishing editor cli
""".split()  # noqa: SIM905


def layer(module):
    """The rank of a module's layer. The package's own top is none."""
    ranks = [at for at, name in enumerate(LAYERS) if f"{module}.".startswith(f"sdcore.{name}.")]
    return ranks[0] if ranks else None


def imported(tree):
    """What a file imports to run. The type of a `Model` may be named anywhere."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            yield from (name for name in imported(node) if name != "sdcore.model.Model")
        else:
            yield from imported(node)


@pytest.mark.parametrize("folder", ["sdcore", "translators", "models"])
def test_imports_point_down(folder):
    upward = []
    for path in (ROOT / folder).rglob("*.py"):
        own = ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("sdcore.")
        if own in ("__init__", "__main__", "compiler.__init__"):
            continue
        rank = layer(f"sdcore.{own}")
        assert rank is not None, f"{own} is in no layer"
        names = imported(ast.parse(path.read_text("utf-8")))
        upward += [(own, name) for name in names if (layer(name) or 0) > rank]
    assert upward == []


def test_a_run_to_csv_needs_no_heavy_library(tmp_path):
    script = (
        "import sys; from sdcore.cli import main\n"
        "main(['run', 'sir', '-o', 'out.csv'], standalone_mode=False)\n"
        "print(*{'xarray', 'pandas', 'scipy', 'matplotlib', 'lxml'} & sys.modules.keys())"
    )
    assert not subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip()
    assert (tmp_path / "out.csv").exists()
