"""The arguments that several commands share."""

import ast
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple, get_args

import click

import sdcore
from sdcore.errors import Error
from sdcore.io import loading
from sdcore.running.plans import ENGINES
from sdcore.running.values import dates
from sdcore.support.files import check_writable
from sdcore.syntax.dates import LITERAL
from sdcore.syntax.tree import METHODS, Order

Decorator = Callable[[Any], Any]
FILE = click.Path(dir_okay=False, path_type=Path)


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def assignments(texts: Iterable[str]) -> dict[str, str]:
    found = {}
    for text in texts:
        name, sign, value = text.rpartition("=")
        if not sign or not name.strip() or name.strip() in found:
            raise Error(f"'{text}' must have the form NAME=VALUE, and each name may be given once")
        found[name.strip()] = value.strip()
    return found


def once(flag: str, **settings: Any) -> Decorator:
    """An option that is refused if it is repeated. Click would silently keep the last."""

    def single(context: Any, option: Any, values: tuple[Any, ...]) -> Any:
        if len(values) > 1:
            raise Error(f"{flag} can be given only once")
        return values[0] if values else None

    return click.option(flag, multiple=True, callback=single, **settings)


def check_commas(name: str, text: str, *, listed: bool) -> None:
    """Refuse commas that may be part of a number. If a list is expected, `1,2` is one."""
    number = r"[-+]?(?:\d+,\d+|\d{1,3}(?:,\d{3})+(?:\.\d*)?|\d{1,3}(?:\.\d{3})+,\d+)"
    if re.search(r"\d,0\d", text) or (not listed and re.fullmatch(number, text)):
        raise Error(
            f"'{text}' for '{name}' could be one number or several. Write a number with a decimal "
            "point and no commas, as in 1500.5, and a list in brackets, as in [1,500]"
        )


def time(text: str) -> float | str:
    """A number, or a date, which is left for the model's calendar to read."""
    try:
        return float(text)
    except ValueError:
        if not dates.is_date(text):
            raise ValueError(f"'{text}' is neither a number nor a date") from None
        return text.strip()


def literal(name: str, text: str, *, listed: bool = False) -> Any:
    """A number, a list of numbers, or a list of points. A date may stand for any number."""
    with suppress(ValueError):
        return time(text)
    check_commas(name, text, listed=listed)
    try:
        return ast.literal_eval(re.sub(rf"['\"]?({LITERAL})['\"]?", r"'\1'", text))
    except (ValueError, SyntaxError, MemoryError, RecursionError, TypeError) as error:
        raise Error(f"'{text}' is not a number, a list or a list of points for '{name}'") from error


def _params(context: Any, option: Any, texts: Iterable[str]) -> dict[str, Any]:
    return {name: literal(name, text) for name, text in assignments(texts).items()}


class ModelSource(NamedTuple):
    """A model file or the name of a bundled model, and the files that go with it."""

    name: str
    data: tuple[Path, ...]
    files: tuple[str, ...]
    dates: Order | None = None

    def open(self) -> sdcore.Model:
        path = Path(self.name)
        if not path.suffix and not path.is_file():
            path = loading.example_path(self.name)
        return sdcore.load(path, list(self.data) or None, assignments(self.files), dates=self.dates)


def model_arguments(command: Callable[..., None]) -> Any:
    """MODEL, --data, --file and --dates, which arrive together as the command's first argument."""

    @click.argument("model")
    @click.option("--data", multiple=True, type=FILE, help="A file of data series or changes.")
    @click.option("--file", "files", multiple=True, metavar="?ALIAS=PATH", help="An alias's file.")
    @click.option("--dates", type=click.Choice(get_args(Order)), help="How files order a date.")
    @wraps(command)
    def gathered(model: str, data: Any, files: Any, dates: Any, **options: Any) -> None:
        command(ModelSource(model, data, files, dates), **options)

    return gathered


set_option = click.option(
    "--set", "params", multiple=True, metavar="NAME=VALUE", callback=_params, help="An override."
)

# These arrive under the names that `Model.run` takes.
run_options = together(
    click.option("--start", type=time, metavar="TIME", help="A number or a date."),
    click.option("--stop", type=time, metavar="TIME", help="A number or a date."),
    click.option("--dt", type=float, help="The time step."),
    click.option("--save-every", type=float),
    click.option("--method", type=click.Choice(list(METHODS), case_sensitive=False)),
    click.option("--seed", type=int, default=0),
    click.option("--engine", type=click.Choice(ENGINES), default=ENGINES[0]),
)


def outputs(help: str = "A variable to keep; all by default.") -> Decorator:
    def listed(context: Any, option: Any, names: tuple[str, ...]) -> list[str] | None:
        return list(names) or None

    return click.option(
        "--output", "outputs", multiple=True, metavar="NAME", callback=listed, help=help
    )


def written(flag: str, name: str, suffixes: Iterable[str], help: str) -> Decorator:
    """An option for a file to write, which is checked before the long work begins."""

    def check(context: Any, option: Any, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in suffixes:
            raise Error(f"cannot tell what to write to {path}; end it in {', '.join(suffixes)}")
        if path:
            check_writable(path)
        return path

    return click.option(flag, name, type=click.Path(path_type=Path), callback=check, help=help)


PICTURES = (".png", ".svg", ".pdf")
plot_option = written("--plot", "plot", PICTURES, "A .png, .svg or .pdf to draw.")
