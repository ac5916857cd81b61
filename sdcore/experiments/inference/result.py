"""Draws of a posterior, and whether they can be trusted."""

from __future__ import annotations

import io
import warnings
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np

from sdcore.errors import Error
from sdcore.experiments import provenance
from sdcore.experiments.inference.draws import SAMPLE, Draws
from sdcore.experiments.inference.groups import by_point
from sdcore.experiments.inference.problem import Problem
from sdcore.io import export
from sdcore.support import files
from sdcore.support.arrays import Floats
from sdcore.support.deferred import pd, xr

# The limits of Vehtari and others, Bayesian Analysis 16 (2021), and a share of divergent draws.
R_HAT, EFFECTIVE_PER_CHAIN, DIVERGENT = 1.01, 100, 0.001
PRIOR_DRAWS = 1000


def _arviz() -> ModuleType:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # its daily news
        return import_module("arviz")


class Inference(Draws):
    """Draws of the posterior. `problems` says why they cannot be trusted, if they cannot."""

    of = "posterior"

    def __init__(
        self,
        problem: Problem,
        values: Floats,
        statistics: dict[str, Any],
        sampler: str,
        tune: int,
        peaks: Floats,
    ) -> None:
        """Each of the sampler's `statistics` is (chains, draws). `peaks` are known rivals."""
        self._peaks = peaks
        super().__init__(problem, values)
        self._statistics, self.sampler, self._tune = statistics, sampler, tune
        self.divergences = int(np.sum(statistics.get("diverging", 0)))
        self.diverged = self.divergences > DIVERGENT * self.count  # too often to be trusted

    @property
    def posterior(self) -> xr.Dataset:
        """A variable for each parameter, over chain, draw and its own dimensions."""
        return self.parameters

    @cached_property
    def prior(self) -> Draws:
        return Draws.of_prior(self._problem, PRIOR_DRAWS)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """With each unknown's effective draws and R-hat."""
        arviz, half = _arviz(), self.values.shape[1] // 2
        halves = self.values[0, -2 * half :].reshape(2, half, -1)  # R-hat needs two chains
        chains = self.values if len(self.values) > 1 else halves
        each = list(chains.transpose(2, 0, 1))  # a Dataset would import Dask, which takes 0.2 s
        with np.errstate(all="ignore"):
            effective, r_hat = ([*map(float, map(f, each))] for f in (arviz.ess, arviz.rhat))
        return super().summary.assign(effective_draws=effective, r_hat=r_hat)

    @cached_property
    def problems(self) -> list[str]:
        table, found = self.summary, []
        r_hat, effective = table["r_hat"].fillna(np.inf), table["effective_draws"].fillna(0)
        if r_hat.max() > R_HAT:
            found.append(f"the chains disagree on '{r_hat.idxmax()}' (R-hat {r_hat.max():.3f})")
        if effective.min() < EFFECTIVE_PER_CHAIN * len(self.values):
            found.append(f"'{effective.idxmin()}' has only {effective.min():.0f} effective draws")
        # A chain that started on another peak may have left it while it warmed up.
        least, most = self._runs.min(axis=1), self._runs.max(axis=1)
        missed = np.argwhere(abs(self._peaks - (least + most) / 2) > most - least)
        for peak, at in missed[:1]:
            place = f"'{table.index[at]}' = {self._peaks[peak, at]:.4g}"
            found.append(f"the draws miss another high peak, at {place}")
        if self.diverged:
            found.append(f"{self.divergences:,} draws diverged")
        return found

    @property
    def converged(self) -> bool:
        return not self.problems

    def judged(self) -> Self:
        if self.problems:
            remedy = "take more draws, or narrow the priors"
            message = f"the sampling did not converge: {'; '.join(self.problems)}; {remedy}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return self

    def to_arviz(self) -> Any:
        """The draws, data, predictions and log likelihoods, as `arviz.from_netcdf` gives them."""
        return _arviz().from_netcdf(io.BytesIO(export.netcdf(self._tree())))

    def save(self, path: files.PathLike) -> None:
        """Write what `to_arviz` gives to a NetCDF file, whole or not at all."""
        if Path(path).suffix.lower() != ".nc":
            raise Error(f"cannot write {path}: its name must end in .nc")
        export.write_netcdf(self._tree(), Path(path))

    def __repr__(self) -> str:
        (chains, draws, _), points = self.values.shape, self._problem.points
        verdict = "Converged" if self.converged else "DID NOT CONVERGE"
        status = f"{verdict}: {chains} x {draws:,} draws by {self.sampler}"
        lines = [f"{status}, of which {self.divergences:,} diverged."]
        lines += [f"{problem[0].upper()}{problem[1:]}." for problem in self.problems]
        counted, outside = sum(len(p.steps) for p in points), sum(p.outside for p in points)
        left = f", and {outside:,} outside the run left out" if outside else ""
        lines.append(f"Observations: {counted:,}{left}.")
        layouts = {"effective_draws": "{:.0f}".format, "r_hat": "{:.3f}".format}
        table = self.summary.rename_axis(None).to_string(
            formatters=layouts, float_format="{:.4g}".format
        )
        return "\n\n".join(["\n".join(lines), table])

    def _tree(self) -> xr.DataTree:
        problem, (chains, draws, _) = self._problem, self.values.shape
        statistics = {name: (SAMPLE, values) for name, values in self._statistics.items()}
        groups = {
            "posterior": self.posterior,
            "sample_stats": xr.Dataset(statistics, self._numbering()),
            "observed_data": by_point(problem, [points.values for points in problem.points]),
            "posterior_predictive": by_point(problem, self._simulated),
            "prior": self.prior.parameters,
            "prior_predictive": by_point(problem, self.prior._simulated),
        }
        if not problem.is_noisy:  # or else a point has no likelihood of its own
            groups["log_likelihood"] = by_point(problem, self._terms("term"), together=True)
        design = {"chains": chains, "draws": draws, "tune": self._tune, "sampler": self.sampler}
        attrs = provenance.record(problem.model, problem.plain, **design)
        attrs |= {"inference_library": "sdcore", "problems": "; ".join(self.problems)}
        named = {name: export.storable(own).assign_attrs(attrs) for name, own in groups.items()}
        return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **named})
