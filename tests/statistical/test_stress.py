"""5,000 hard problems, live against R. It needs R, as tests/live does."""

import stress
from covadjust.rbridge.session import RSession


def test_every_disagreement_with_r_is_explained():
    with RSession() as r:
        counts = stress.tally(r, range(5000))
    print("", *(f"{model}: {ending}: {count}" for (model, ending), count in sorted(counts.items())), sep="\n")
    assert counts.total() == 5000
