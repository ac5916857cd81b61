"""Poisson and binomial draws have their distributions, for small means and for large ones."""

import numpy as np
import pytest
from scipy import special, stats

import sdcore

CASES = {
    **{f"poisson({mean})": stats.poisson(mean) for mean in (0.01, 3, 9.99, 10, 37.5, 1e6)},
    **{
        f"binomial({trials}, {p})": stats.binom(trials, p)
        for trials, p in [(1, 0.5), (19, 0.5), (20, 0.5), (50, 0.9), (300, 0.8), (10**12, 3e-12)]
    },
}


@pytest.mark.parametrize("call", CASES)
def test_counts(call):
    model = sdcore.parse(f"time = 1 to 100\naux x = {call}")
    draws, wanted = model.ensemble(outputs="x", runs=5000)["x"].values, CASES[call]
    edges = np.unique(wanted.ppf([1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 0.999, 0.9999]))
    edges = edges[wanted.sf(edges) > 1e-5]
    shares = np.diff([0, *wanted.cdf(edges), 1])
    counts = np.bincount(edges.searchsorted(draws.ravel()), minlength=len(shares))
    assert stats.chisquare(counts, shares * draws.size).pvalue > 1e-3
    assert np.array_equal(model.run(run=7, engine="numpy")["x"], draws[7])


@pytest.mark.parametrize(("call", "mean"), [("poisson(1e15)", 1e15), ("binomial(1e15, 2e-14)", 20)])
def test_huge_numbers_keep_their_spread(call, mean, engine):
    model = sdcore.parse(f"time = 1 to 100\naux x = {call}")
    draws = model.ensemble(outputs="x", runs=2000, engine=engine)["x"].values
    scores = (draws - mean) / mean**0.5
    assert abs(scores.mean()) < 0.01 and scores.var() == pytest.approx(1, abs=0.015)


def test_certain_counts(engine):
    calls = {"poisson(0)": 0, "binomial(0, 0.3)": 0, "binomial(50, 0)": 0, "binomial(50, 1)": 50}
    for call, wanted in calls.items():
        assert (sdcore.parse(f"aux x = {call}").run(engine=engine)["x"] == wanted).all()


def test_ln_gamma_keeps_its_digits():
    x = np.geomspace(0.01, 1e305, 4000)
    x = np.append(x, np.linspace(7, 30, 1000))
    found = sdcore.parse("time = 0 to 0\nparam x = 1\naux y = ln_gamma(x)").function("x", "y")(
        x[:, None]
    )
    assert found.ravel() == pytest.approx(special.gammaln(x), rel=2e-15, abs=1e-15)
