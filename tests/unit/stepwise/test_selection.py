import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.stepwise.paths import full_candidate
from covadjust.stepwise.selection import make_procedure
from problems import assert_same_paths, confounded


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


def _assert_shortcuts_change_nothing(fit, criterion, alpha=0.01):
    quick = make_procedure(fit, None, alpha, criterion)
    slow = replace(quick, rule=replace(quick.rule, screen=False))
    (steps, columns), (expected, kept) = (one.run(full_candidate(fit.design, fit.solution)) for one in (quick, slow))
    assert len(steps) > 2
    assert ([step[:2] for step in steps], columns) == ([step[:2] for step in expected], kept)
    np.testing.assert_allclose([step[2:4] for step in steps], [step[2:4] for step in expected], atol=1e-8)


@pytest.mark.parametrize("criterion", ["p", "aic", "bic"])
@pytest.mark.parametrize(("outcome", "family"), [("y", "gaussian"), ("event", "binomial")])
def test_elimination_without_refits_handles_factors_and_interactions(mixed, outcome, family, criterion):
    formula = f"{outcome} ~ x * h + g * k + ns(pos, 3) + grade + site + flag + o"
    _assert_shortcuts_change_nothing(ca.glm(formula, mixed, family, weights="w"), criterion)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_constant_column_that_is_a_term_can_leave(family):
    rng = np.random.default_rng(3)
    x = np.column_stack([np.full(300, 2.0), confounded(3, 300).filter(like="x") + 1])
    y = x[:, 1] + rng.logistic(size=300)
    fit = ca.glm(y if family == "gaussian" else y > 0, x, family)
    assert "x1" in ca.backward(fit, alpha=0.01).removed
    _assert_shortcuts_change_nothing(fit, "p")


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
