import numpy as np
import pytest

from sdcore.engines.native.weighing import Scales


@pytest.mark.parametrize("size", [2, 15, 16, 53])
def test_weights_and_survivors(size):
    random = np.random.default_rng(size)
    logs, verdicts = random.normal(-900, 3, (3, size)), np.zeros((3, size))
    logs[0, 0], logs[1, -1], verdicts[2, 1] = -np.inf, np.inf, np.nan
    scales = Scales(logs.ravel(), verdicts.ravel(), 3)
    scales.weigh()
    scales.draw(offsets := random.random(3))

    logs[1, -1] = logs[2, 1] = -np.inf
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    expected = [logs.max(axis=1), weights.sum(axis=1), (weights**2).sum(axis=1), [0, 1, 1]]
    np.testing.assert_allclose(scales.found.T, expected, 1e-14)
    for group, (own, offset) in enumerate(zip(weights, offsets, strict=True)):
        marks = (np.arange(size) + 1 - offset) / size * own.sum()
        survivors = scales.survivors.reshape(3, size)[group]
        assert np.array_equal(survivors, group * size + own.cumsum().searchsorted(marks))


def test_particles_that_are_all_impossible_stay_as_they_are():
    scales = Scales(np.full(20, -np.inf), np.zeros(20), 1)
    scales.weigh()
    scales.draw(np.array([0.5]))
    assert scales.found[0, 0] == -np.inf
    assert np.array_equal(scales.survivors, np.arange(20))
