"""1,200 hard problems of time to an event, and the slow golden cases, live against R."""

import survival_stress
from covadjust.parity.validation import run_cases, select_cases
from covadjust.rbridge.session import RSession


def test_every_disagreement_with_r_is_explained():
    with RSession() as r:
        counts = survival_stress.tally(r, range(1200))
    print("", *(f"{model}: {ending}: {count}" for (model, ending), count in sorted(counts.items())), sep="\n")
    assert counts.total() == 2700


def test_todays_r_agrees_on_the_effects_at_a_horizon():
    with RSession() as r:
        for outcome in run_cases(select_cases(["horizon"]), r):
            assert outcome.comparison is not None, (outcome.case.name, outcome.error)
            outcome.comparison.assert_ok()
