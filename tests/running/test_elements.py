"""Many settings of single elements are read as one."""

import numpy as np
import pytest

import sdcore
from sdcore.running.job import prepare


def summing(size):
    lines = [f"time = 0 to 2\ndim A = 1..{size}", "param p[A] = 1", "param q[A] = 1"]
    return sdcore.parse("\n".join([*lines, "aux x[A] = p * q", "aux total = sum(x * x)"]))


@pytest.mark.parametrize("value", [2, [(0, 1), (2, 3)]])
def test_the_program_does_not_grow_with_the_settings(value):
    def size(count):
        params = {f"{name}[{at + 1}]": value for at in range(count) for name in "pq"}
        program = prepare(summing(500).structure, params, "x", {}).plan().program
        return len(program.inputs), len(program.equations), program.step_cost

    assert size(400) == size(4)


def test_each_element_takes_its_own_form_of_value(engine):
    params = {"p[4]": [5, 6], "p[2]": 7, "p[5]": {0: 0, 2: 4}, "p[1]": [8, 9], "p": 3, "p[6]": 2}
    results = summing(6).ensemble(params, "x", engine=engine)
    assert results["x"].sel(time=1).values.tolist() == [[8, 7, 3, 5, 2, 2], [9, 7, 3, 6, 2, 2]]
    assert results["p[1]"].values.tolist() == [8, 9]


def test_inputs_that_alternate_between_arrays(engine):
    function = summing(3).function(["p[3]", "q[1]", "p[1]", "q[3]"], "total", engine=engine)
    assert function([2, 3, 4, 5])[-1, 0] == 12**2 + 1 + 10**2
    np.testing.assert_array_equal(function.gradient([2, 3, 4, 5]), [100, 96, 72, 40])
    np.testing.assert_array_equal(function.jacobian([2, 3, 4, 5])[-1, 0], [100, 96, 72, 40])
