import pickle

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from problems import assert_same_paths


def test_screening_takes_the_path_of_testing_every_term():
    assert assert_same_paths(range(160)) > 150


@pytest.mark.parametrize("fitter", [ca.firth, ca.flic, ca.flac, ca.glm])
def test_every_term_can_leave_and_the_rows_stay(fitter, mixed):
    full = fitter("event ~ gappy + g * x + ns(z, 2)", mixed)
    before = full.tidy()
    selection = ca.backward(full, alpha=0)
    assert list(selection.fit.params.index) == ["(Intercept)"]
    assert selection.fit.nobs == full.nobs == 146
    assert selection.removed.index("g:x") < min(map(selection.removed.index, ["g", "x"]))
    pd.testing.assert_frame_equal(ca.drop1(full), ca.drop1(fitter(full.formula, mixed)))
    pd.testing.assert_frame_equal(full.tidy(), before)


def test_a_kept_interaction_keeps_its_main_effects(mixed):
    full = ca.firth("event ~ pos * h + `body mass` + k", mixed)
    assert ca.backward(full, ["h : pos", "body mass"], alpha=0).removed == ["k"]
    assert ca.forward(full, "h:pos", alpha=0).selected == ["pos", "h", "pos:h"]


def test_an_aliased_term_leaves_first(mixed):
    assert ca.backward(ca.glm("y ~ x + I(2 * x) + a", mixed)).removed == ["x"]


def test_results_say_that_their_limits_ignore_selection(mixed, capsys):
    selection = pickle.loads(
        pickle.dumps(ca.backward(ca.flic("event ~ x + pos + k", mixed), criterion="BIC", trace=True))
    )
    assert "ignore that" in str(selection.fit.summary())
    assert "ignore that" not in str(selection.full.summary())
    assert "lower" not in selection.tidy()
    assert selection.removed[0] in capsys.readouterr().err
    np.testing.assert_allclose(selection.steps.change, selection.steps.statistic - np.log(160))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "X"}, "Did you mean 'x'"),
        ({"alpha": 15.7}, "alpha"),
        ({"criterion": "aic"}, "has no AIC"),
        ({"passive": "x"}, "tau"),
    ],
)
def test_bad_arguments_are_named(mixed, options, message):
    with pytest.raises(ca.InputError, match=message):
        ca.backward(ca.glm("count ~ x + z", mixed, "quasipoisson"), **options)
