"""Each sampler against its own prior and likelihood; and proof that this test and the one against R can fail."""

from dataclasses import replace
from functools import partial

import pytest

import calibration
from covadjust.kernels.bayes import shrinkage
from covadjust.parity.validation import select_cases

SAMPLERS = [(calibration.shrinkage, "horseshoe"), (calibration.shrinkage, "student_t"), (calibration.bart,)]
SAMPLERS += [
    (calibration.bpsa, part, prior) for part in ("exposure", "outcome", "joint") for prior in ("paper", "uniform")
]
SAMPLERS += [(calibration.bpsa, "outcome", "wide")]  # nearly always separated


@pytest.mark.parametrize("sampler", SAMPLERS, ids=lambda sampler: "-".join([sampler[0].__name__, *sampler[1:]]))
def test_ranks_are_uniform(sampler):
    p = calibration.p_value(sampler[0], 2000, *sampler[1:])
    print(f"\n{sampler[0].__name__} {sampler[1:]}: p = {p:.2g}")
    assert p > 0.01 / len(SAMPLERS)


def test_a_wrong_prior_scale_is_caught():
    found = [
        calibration.p_value(calibration.shrinkage, 500, "horseshoe", prior_scale=2),
        calibration.p_value(calibration.shrinkage, 500, "student_t", prior_scale=2),
        calibration.p_value(calibration.bart, 500, prior_scale=1),
        calibration.p_value(calibration.bpsa, 500, "joint", "paper", sampled_under="wide"),
    ]
    print(f"\nwrong scales: p = {found}")
    assert max(found) < 1e-6


@pytest.mark.parametrize(("name", "scale"), [("student_t", 1.5), ("bart", 1.0)])
def test_a_wrong_prior_scale_differs_from_r(name, scale):
    (case,) = select_cases([f"sampler/{name}"])
    assert not replace(case, python=partial(case.python, prior_scale=scale)).check().ok


def test_a_dropped_jacobian_is_caught(monkeypatch, tmp_path):
    faulty = calibration.mutant(shrinkage, "gain = jacobian + ", "gain = ", tmp_path)
    monkeypatch.setattr("covadjust.weighting.shrinkage.shrink", faulty.shrink)
    p = calibration.p_value(calibration.shrinkage, 500, "horseshoe")
    print(f"\ndropped Jacobian: p = {p:.2g}")
    assert p < 1e-6
    assert not select_cases(["sampler/horseshoe"])[0].check().ok
