import numpy as np
import pytest

import shrinkage as sh
from tests.cases import awkward_inputs, faithful_inputs, processed_inputs

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")


@pytest.mark.parametrize("case", list(awkward_inputs.cases()), ids=lambda case: case.name)
def test_awkward_inputs(case):
    assert awkward_inputs.judge(lambda X: np.asarray(sh.estimate(X)), case) is None


@pytest.mark.parametrize("seed", range(3))
def test_processed_inputs(seed):
    faults = {name: check(sh.estimate) for name, check in processed_inputs.cases(seed)}
    assert len(faults) == 23
    assert {name: fault for name, fault in faults.items() if fault} == {}


@pytest.mark.parametrize("seed", range(2))
def test_faithful_inputs(seed):
    faults = {name: check(sh.estimate) for name, check in faithful_inputs.cases(seed)}
    assert len(faults) == 23
    assert {name: fault for name, fault in faults.items() if fault} == {}
