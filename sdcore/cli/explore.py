"""`sdcore explore`."""

from __future__ import annotations

import threading
import webbrowser
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast

import click

from sdcore.cli import _options, _scenarios
from sdcore.errors import Error
from sdcore.running.job import Options

if TYPE_CHECKING:
    from sdcore.views.explore.panel import Panel

Q_LEARNING = "qlearning"


@click.command("explore")
@_options.model_arguments
@_options.set_option
@_scenarios.option
@_options.outputs("A chart to open on.")
@_options.run_options
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
@click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
def command(
    source: _options.ModelSource,
    params: dict[str, Any],
    outputs: list[str] | None,
    port: int,
    browser: bool,
    **options: Any,
) -> None:
    """Explore MODEL in a browser, with sliders, charts and its diagram.

    MODEL may also be `qlearning`, for the Q-learning model's panel.
    """
    if not all(map(find_spec, ("starlette", "uvicorn"))):
        raise Error("this command needs an extra: pip install 'sdcore[explore]'")
    from sdcore.models.learning import panel as learning
    from sdcore.running.values import names
    from sdcore.views.explore import server
    from sdcore.views.explore.model_panel import ModelPanel
    from sdcore.views.explore.session import Session

    def load() -> Panel:
        if source.name == Q_LEARNING:
            _refuse_for_q_learning(source, options)
            return learning.QLearningPanel(params, options["seed"], outputs, options["stop"])
        model = source.open()
        presentation = learning.presentation(model.flat, outputs)
        return ModelPanel(model, presentation, params, cast(Options, options))

    session = Session(load)
    # Only now, since a later edit of the file may rename a charted variable.
    if isinstance(session.panel, ModelPanel):
        names.outputs(session.panel.controls.flat, outputs or [])
    with server.listen(port) as listener, suppress(KeyboardInterrupt):
        address = f"http://{server.HOST}:{listener.getsockname()[1]}/"
        click.echo(f"Exploring {source.name} at {address} (Ctrl-C stops it)")
        if browser:  # a browser in the terminal does not return until it is closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve(session, listener)


def _refuse_for_q_learning(source: _options.ModelSource, options: dict[str, Any]) -> None:
    given = {"data": source.data or None, "file": source.files or None, "dates": source.dates}
    given |= {name: options[name] for name in ("scenario", "start", "dt", "save_every", "method")}
    if unused := [name for name, value in given.items() if value is not None]:
        flag = unused[0].replace("_", "-")
        raise Error(f"Q-learning has no --{flag}; it takes --set, --seed, --stop and --output")
