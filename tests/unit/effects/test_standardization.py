import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import covadjust as ca


def test_it_is_the_mean_of_predictions_however_the_exposure_enters(mixed):
    fit = ca.firth("event ~ scale(a) + I((a - mean(a)) * x) + factor(a):z + gappy + offset(a / 3)", mixed)
    risks = [fit.predict(mixed.assign(a=value)).mean() for value in (0, 1)]
    np.testing.assert_allclose(ca.standardize(fit, "a").means().estimate, risks)


def test_any_coding_of_the_exposure_gives_one_effect(mixed):
    expected = ca.standardize(ca.flic("event ~ a + x", mixed), "a").tidy()
    assert list(expected.index) == ["RD", "RR", "OR"]
    for coded in (mixed.a == 1, mixed.a + 1, mixed.a.map({0: "no", 1: "Yes"})):
        np.testing.assert_allclose(
            ca.standardize(ca.flic("event ~ a + x", mixed.assign(a=coded)), "a").tidy(), expected
        )
    arrays = ca.flic(mixed.event, mixed[["a", "x"]].assign(one=1)[["one", "a", "x"]])
    np.testing.assert_allclose(ca.standardize(arrays, "a").tidy(), expected)


def test_each_level_of_a_factor_is_compared_with_the_first(mixed):
    fit = ca.glm("y ~ g + x", mixed)
    table = ca.standardize(fit, "g", variance="model").tidy()
    assert list(table.index) == ["RD Drug", "RD placebo"]
    np.testing.assert_allclose(table[["estimate", "se"]], fit.tidy().loc[["gDrug", "gplacebo"], ["estimate", "se"]])


@pytest.mark.parametrize("fitter", [ca.flic, ca.flac, ca.glm])
def test_a_replicate_that_loses_a_rare_level_is_the_fit_without_it(fitter, mixed):
    data = mixed.assign(g=mixed.g.mask(mixed.index == 0, "a reference"), once=mixed.index == 1)
    indices = np.random.default_rng(1).integers(2, 160, (3, 160))
    effect = ca.standardize(fitter("event ~ a + x + g + once", data), "a", indices=indices)
    expected = [
        ca.standardize(fitter("event ~ a + x + g", data.iloc[rows]), "a").tidy().estimate["RD"] for rows in indices
    ]
    np.testing.assert_allclose(effect.bootstrap.replicates["RD"], expected, rtol=1e-7)


@pytest.mark.parametrize("fitter", [ca.flic, ca.flac, ca.glm])
def test_selection_in_a_replicate_is_selection_on_its_rows(fitter, mixed):
    formula, data = "event ~ a + x + z + g + pos + k", mixed.assign(once=mixed.index == 1)
    indices = np.random.default_rng(2).integers(2, 160, (6, 160))
    result = ca.bootstrap_selection(fitter(f"{formula} + once", data), "a", indices=indices)
    for rows, (_, found) in zip(indices, result.bootstrap.replicates.iterrows(), strict=True):
        selection = ca.backward(fitter(formula, data.iloc[rows]), "a")
        assert found.iloc[1] == pytest.approx(selection.fit.params["a"], rel=1e-7)
        assert [name[3:] for name in found.index[6:] if found[name]] == selection.selected


def test_after_selection_only_valid_limits_are_shown_by_default(mixed):
    result = pickle.loads(
        pickle.dumps(ca.bootstrap_selection(ca.flic("event ~ a * x + z + pos", mixed), "a", n_boot=40))
    )
    assert list(result.tidy().index) == ["mRR full", "mRR selected"]  # an interaction leaves no single cOR
    assert result.tidy(invalid=True).valid.tolist() == [True, False, True]
    assert result.inclusion.frequency[["a", "x", "a:x"]].tolist() == [1, 1, 1]
    assert result.models.frequency.sum() == pytest.approx(1)
    with pytest.raises(ca.InputError, match="already selected"):
        ca.bootstrap_selection(result.selection.fit, "a")


@pytest.mark.parametrize("backend", ["threads", "processes"])
def test_workers_give_the_same_table(mixed, backend):
    fit = ca.flic("event ~ a + x + z + pos", mixed)
    serial, parallel = (
        ca.bootstrap_selection(fit, "a", n_boot=20, seed=3, n_jobs=jobs, backend=backend) for jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(serial.tidy(), parallel.tidy(), check_exact=True)


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("y ~ a + x", {"exposure": "z"}, "column that the model uses"),
        ("y ~ a + x", {"exposure": "x"}, r"values=\(0, 10\)"),
        ("y ~ g", {"exposure": "g", "values": ["control", "drugs"]}, "Did you mean 'Drug'"),
        ("y ~ log(pos)", {"exposure": "pos", "values": [0, 1]}, "undefined at pos = 0"),
        ("y ~ answer + event", {"exposure": "event"}, "say nothing"),
        ("y ~ a + x", {"exposure": "a", "strata": "g"}, "n_boot"),
    ],
)
def test_bad_input_is_named(mixed, formula, arguments, message):
    with pytest.raises(ca.InputError, match=message):
        ca.standardize(ca.glm(formula, mixed), **arguments)


def test_clusters_change_the_limits_of_the_conditional_odds_ratio_but_not_firths_estimate():
    rows = np.arange(240)
    data = pd.DataFrame({"a": rows % 2, "x": np.sin(rows), "y": 1 * (rows % 40 == 0), "ward": rows // 8})
    with warnings.catch_warnings(action="ignore", category=ca.CovadjustWarning):
        alone, in_wards = (ca.effect(data, "y", "a", ["x"], cluster=own).tidy().loc["cOR"] for own in (None, "ward"))
    assert in_wards["estimate"] == pytest.approx(np.exp(ca.firth("y ~ a + x", data).params["a"]))
    assert in_wards["se"] > alone["se"]  # none of the exposed has an event, so a sandwich alone would be near zero
