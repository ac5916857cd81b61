"""The TypeScript declarations of a published module."""

import json
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from typing import Any

Entries = Sequence[Mapping[str, Any]]


def declarations(about: Mapping[str, Any]) -> str:
    """The model's own names, and then what all models have."""
    lines = [
        "export interface Inputs {",
        *_inputs(about["inputs"]),
        "}\n\nexport interface Results {\n  time: Float64Array;",
        *_outputs(about["outputs"]),
        "}\n",
        f"export type Output = {_one_of(about['outputs'], 'key')};",
        f"export type Scenario = {_one_of(about['scenarios'], 'name')};\n",
    ]
    return "\n".join([*lines, resources.files(__package__).joinpath("common.d.ts").read_text()])


def _one_of(entries: Entries, field: str) -> str:
    return " | ".join(json.dumps(entry[field]) for entry in entries) or "never"


def _inputs(entries: Entries) -> Iterator[str]:
    for entry in entries:
        kind = "Value | ArrayLike<number>" if entry["labels"] else "Value"
        yield from _comment(entry)
        yield f"  {json.dumps(entry['key'])}?: {kind};"
    if any(entry["labels"] for entry in entries):
        yield "  /** One element of an array. */"
        yield "  [element: `${string}[${string}]`]: Value | ArrayLike<number> | undefined;"


def _outputs(entries: Entries) -> Iterator[str]:
    for entry in entries:
        yield from _comment(entry)
        yield f"  {json.dumps('time_' if entry['key'] == 'time' else entry['key'])}: Float64Array;"


def _comment(entry: Mapping[str, Any]) -> Iterator[str]:
    parts = [entry["doc"]]
    parts += [f"In {entry['units']}."] if entry["units"] else []
    parts += [f"{len(entry['labels'])} elements."] if entry["labels"] else []
    if words := " ".join(" ".join(parts).split()).replace("*/", "*\\/"):
        yield f"  /** {words} */"
