"""Fetching public functions on first use, and completing their help."""

import inspect
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from sdcore.support import collector

F = TypeVar("F", bound=Callable[..., Any])

# Arguments that mean the same wherever a function's own docstring does not speak of them.
ARGUMENTS = {
    "params": "Overrides, by the name of a variable or of its elements, as in 'stock[north]'.",
    "outputs": "The variables or elements to keep; all by default.",
    "run": "Which member of an ensemble to take the random draws of.",
    "data": "A file, DataFrame or Dataset of series, a .cin file, or a list; later ones win.",
    "dates": "'dmy', 'mdy' or 'ymd': how to read dates in files whose order cannot be told.",
    "iterations": "A limit on the rounds of the search.",
    "threads": "How many threads may share the runs; by default, one for each core.",
    "client": "A Dask client, whose workers share the runs.",
}
# What `**options` takes.
OPTIONS = {
    "times": "The times or dates to save, each on a step.",
    "start": "The first time or date, in place of the model's.",
    "stop": "The last time or date, in place of the model's.",
    "dt": "The time step, in place of the model's.",
    "save_every": "The time between saved rows, in place of the model's.",
    "method": "How to integrate, such as 'euler' or 'rk4', in place of the model's way.",
    "scenario": "A scenario's name, a sum such as 'a + b', its lines, or a .cin file.",
    "seed": "Picks the random draws; 0 by default.",
    "engine": "'native' (the default), or 'numpy' for the reference engine.",
}


def explained(function: F) -> F:
    """Add the shared arguments that a function takes to its docstring."""
    own, taken = inspect.getdoc(function) or "", inspect.signature(function).parameters
    shared = {name: ARGUMENTS[name] for name in taken if name in ARGUMENTS}
    shared = {name: text for name, text in shared.items() if f"`{name}`" not in own}
    if "options" in taken:
        shared |= OPTIONS
    lines = [f"`{name}`: {text}" for name, text in shared.items()]
    function.__doc__ = "\n".join([own, "", *lines]).rstrip()
    return function


@cache
def fetch(module: str, name: str) -> Any:
    with collector.paused():
        found = getattr(import_module(f"sdcore.{module}"), name)
    return explained(found) if inspect.isfunction(found) else found


class LateMethod:
    """A method that is a function of another module, which is imported when it is first used."""

    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name

    def __get__(self, instance: object, owner: type) -> Any:
        return fetch(self.module, self.name).__get__(instance, owner)
