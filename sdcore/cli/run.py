"""`sdcore run`. Writing a table needs neither xarray nor pandas, which are slow to import."""

import sys
from pathlib import Path
from typing import Any, cast

import click

from sdcore.cli import _options, _scenarios
from sdcore.io import export
from sdcore.running import results
from sdcore.running.job import Options, prepare
from sdcore.running.runner import execute
from sdcore.running.slices import importing_meanwhile
from sdcore.support import limits


@click.command("run")
@_options.model_arguments
@_options.set_option
@_scenarios.option
@_options.outputs()
@_options.run_options
@_options.written("-o", "target", (*export.SEPARATORS, ".nc"), "A .csv, .tab or .nc file to write.")
@_options.plot_option
@limits.compiling()
def command(
    source: _options.ModelSource,
    params: dict[str, Any],
    scenario: str | None,
    outputs: list[str] | None,
    target: Path | None,
    plot: Path | None,
    **options: Any,
) -> None:
    """Run MODEL once. Without -o or --plot, print the results as CSV."""
    loaded = source.open()
    options["scenario"] = _scenarios.read(loaded, scenario, params)
    job = prepare(loaded.structure, params, outputs, cast(Options, options))
    netcdf = target and target.suffix.lower() == ".nc"
    with importing_meanwhile("xarray" if netcdf or plot else None):
        outcome = results.concluded(execute(job))
    if target and netcdf:
        from sdcore.experiments.provenance import record

        export.write_netcdf(results.dataset(outcome).assign_attrs(record(loaded, job)), target)
    elif target:
        export.write_table(outcome, target)
    elif not plot:
        export.print_table(outcome, sys.stdout)
    if plot:
        from sdcore.views import plots

        stocks = [v.name for v in loaded.flat.public.values() if v.kind == "stock"]
        figure = plots.series(results.dataset(outcome), None if outputs else stocks[:12] or None)
        plots.save(figure, plot)
