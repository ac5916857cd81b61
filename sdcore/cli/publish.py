"""`sdcore publish`."""

from pathlib import Path
from typing import Any

import click

from sdcore.cli import _options, _scenarios
from sdcore.errors import Error
from sdcore.publishing import SUFFIXES, publish


@click.command("publish")
@_options.model_arguments
@click.option("--vary", multiple=True, metavar="NAME", help="An input; all parameters by default.")
@_options.outputs("A chart of a page, or an output of a module.")
@click.option("--title", help="That of a page; by default the name of the model's file.")
@click.option("--equations/--no-equations", default=True, help="Whether a page shows them.")
@_options.set_option
@_scenarios.option
@_options.run_options
@_options.written("-o", "target", SUFFIXES, "The .html or .mjs to write; MODEL.html by default.")
def command(
    source: _options.ModelSource,
    vary: tuple[str, ...],
    outputs: list[str] | None,
    params: dict[str, Any],
    scenario: str | None,
    target: Path | None,
    **options: Any,
) -> None:
    """Write MODEL as one web page, or as a JavaScript module for browsers and Node."""
    if source.name == "qlearning":
        raise Error("Q-learning runs only in Python; use `sdcore explore qlearning`")
    loaded, named = source.open(), target
    target = target or Path(f"{Path(source.name).stem}.html")
    options["scenario"] = _scenarios.read(loaded, scenario, params)
    made = publish(loaded, target, vary or None, outputs, params, **options)
    if not named:
        click.echo(f"Wrote {target}")
    for name, reason in made.left_out.items():
        click.echo(f"Left out '{name}': {reason}", err=True)
    for path in made.files:
        click.echo(f"{target} holds data from {path}")
