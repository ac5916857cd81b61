"""`sdcore publish`."""

from pathlib import Path
from typing import Any

import click

from sdcore.cli import _options, _scenarios
from sdcore.errors import Error
from sdcore.views.publish import SUFFIXES, publish


@click.command("publish")
@_options.model_arguments
@click.option("--vary", multiple=True, metavar="NAME", help="An input; all parameters by default.")
@_options.outputs()
@_options.set_option
@_scenarios.option
@_options.run_options
@_options.written("-o", "target", SUFFIXES, "The .mjs file to write.")
def command(
    source: _options.ModelSource,
    vary: tuple[str, ...],
    outputs: list[str] | None,
    params: dict[str, Any],
    scenario: str | None,
    target: Path | None,
    **options: Any,
) -> None:
    """Write MODEL as a JavaScript module, which runs in browsers and in Node."""
    if not target:
        raise Error("say what to write, as in -o model.mjs")
    loaded = source.open()
    options["scenario"] = _scenarios.read(loaded, scenario, params)
    made = publish(loaded, target, vary or None, outputs, params, **options)
    for name, reason in made.left_out.items():
        click.echo(f"Left out '{name}': {reason}", err=True)
    for path in made.files:
        click.echo(f"{target} holds data from {path}")
