"""What made a result: the attributes that are saved with it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

import sdcore
from sdcore.experiments.factors import Factor
from sdcore.running.job import CONTROL_OPTIONS, Job
from sdcore.running.values.settings import Alike, Rank, Setting
from sdcore.support.files import legible

if TYPE_CHECKING:
    from sdcore.model import Model

LONGEST = 1000  # numbers written out; a longer array is recorded by its digest

_digests: WeakKeyDictionary[Model, str] = WeakKeyDictionary()


def record(model: Model, job: Job, **design: Any) -> dict[str, Any]:
    """`params` holds what all runs share, and `design` how they differ."""
    if model not in _digests:
        _digests[model] = hashlib.sha256(repr(model.module).encode()).hexdigest()
    options = {c.name: option for c, option in zip(job.flat.controls, CONTROL_OPTIONS, strict=True)}
    said = (s for s in job.settings if s.rank is not Rank.SCENARIO or s.target.variable.declaration)
    params = dict(entry for s in said if not s.per_run for entry in _entries(s))
    clock = {option: params.pop(name) for name, option in options.items() if name in params}
    return {
        "model": legible(model.path.name) if model.path else "text",
        "model_sha256": _digests[model],
        "params": _text(params),
        **({"design": _text(design)} if design else {}),
        **({"scenario": legible(job.scenario)} if job.scenario else {}),
        "clock": _text(clock),
        "seed": job.seed,
        "method": job.method,
        "engine": job.engine,
        "sdcore_version": sdcore.__version__,
    }


def fingerprint(attrs: dict[str, Any], jobs: Iterable[Job]) -> str:
    """Equal only for calls that give the same numbers, so that one may finish the other's work."""
    digest = hashlib.sha256(_text({**attrs, "model": ""}).encode())
    for job in jobs:
        named = [s.target.name for s in job.settings], [target.name for target in job.outputs]
        digest.update(_text([named, len(job.runs), job.grid.saves]).encode())
        digest.update("".join(ending.name for ending in job.endings).encode())
        for setting in job.settings:
            digest.update(_text(setting.values).encode())
            digest.update(b"" if setting.times is None else setting.times.tobytes())
    return digest.hexdigest()


def _entries(setting: Setting) -> Iterable[tuple[str, Any]]:
    variable, elements = setting.target
    if elements is None:
        return [(variable.name, setting.values if variable.dims else setting.values[0])]
    return zip(map(variable.label, elements), setting.values, strict=True)


def _text(value: Any) -> str:
    return json.dumps(value, default=_plain, ensure_ascii=False)


def _plain(value: Any) -> Any:
    if isinstance(value, Factor):
        steps = {"increment": value.increment} if value.increment else {}
        return value.distribution or {"uniform": [value.low, value.high], **steps}
    if isinstance(value, Alike):
        return value.value
    if hasattr(value, "dist"):  # one of SciPy's classic distributions, which print no parameters
        return {value.dist.name: [*value.args, *([value.kwds] if value.kwds else [])]}
    if hasattr(value, "__array__") and np.asarray(value).dtype.kind in "fiub":
        array = np.asarray(value, float)
        if array.size > LONGEST:
            return {"sha256": hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()}
        return array.tolist()
    # The default text of an object holds its address, which differs each time.
    return type(value).__name__ if " at 0x" in str(value) else str(value)
