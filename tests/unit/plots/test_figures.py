import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import covadjust as ca
from covadjust.plots.intervals import forest, forest_panels

COVARIATES = ["x", "z", "g", "age"]


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def points(ax, marker="o"):
    return next(line for line in ax.lines if line.get_marker() == marker).get_xdata()


def limits(ax):
    return np.array([segment[:, 0] for segment in ax.collections[0].get_segments()])


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_forest_shows_each_estimators_numbers(mixed):
    ipw, tmle = (method(mixed, "event", "a", COVARIATES) for method in (ca.ipw, ca.tmle))
    ax = ipw.plot("RR", {"TMLE": tmle}, alpha=0.1)
    expected = pd.DataFrame([result.tidy(0.1).loc["RR"] for result in (ipw, tmle)])
    assert (rows(ax), ax.get_xscale()) == (["Inverse probability weighting (ATE)", "TMLE"], "log")
    np.testing.assert_allclose(points(ax), expected["estimate"])
    np.testing.assert_allclose(limits(ax), expected[["lower", "upper"]])
    with pytest.raises(ca.InputError, match="no measure 'OR'"):
        ca.ipw(mixed, "y", "a", COVARIATES).plot("OR")
    with pytest.raises(ca.InputError, match="results by name"):
        ipw.plot(others=[tmle])


def test_an_infinite_limit_is_an_arrow_and_flattens_no_other_row():
    table = pd.DataFrame({"estimate": [2, 1e8, np.nan], "lower": [1, 3, np.nan], "upper": [4, np.inf, np.nan]})
    ax = forest(table, "", "", ratio=True)
    ax.figure.canvas.draw()
    assert 4 < ax.get_xlim()[1] == pytest.approx(points(ax, ">")[0])
    assert ax.get_xlim()[1] < 10
    assert [text.get_text() for text in ax.texts] == ["2.00 (1.00 to 4.00)", "100,000,000 (3 to ∞)", "not estimated"]


def test_a_clear_effect_stays_in_view_among_shrunken_ones():
    table = pd.DataFrame({"estimate": [0, 0, 0, 2], "lower": [-0.001] * 3 + [1], "upper": [0.001] * 3 + [3]})
    assert forest(table, "", "").get_xlim()[1] > 3


def test_panels_share_their_rows_and_scale():
    table = pd.DataFrame({"estimate": [0.1, 2, -1], "lower": [-1, 1, -1.5], "upper": [1, 3, -0.5]}, list("abc"))
    first, second = forest_panels({"crude": table, "adjusted": table / 10}, "", "", top=2)
    assert (rows(first), first.get_xlim()) == (["b", "c"], second.get_xlim())
    np.testing.assert_allclose(points(second), [0.2, -0.1])


def test_the_profile_meets_the_cutoff_at_the_limits(mixed):
    fit = ca.firth("rare ~ x + a", mixed)
    ax = fit.plot_profile("x")
    ends = fit.conf_int(terms="x").to_numpy()[0]
    np.testing.assert_allclose(points(ax), ends)
    np.testing.assert_allclose(np.interp(ends, *ax.lines[0].get_data()), 3.8415, rtol=1e-3)
    assert rows(fit.plot(exponentiate=True)) == ["x", "a"]


def test_overlap_and_weights_count_every_row_in_its_arm(mixed):
    result = ca.ipw(mixed, "y", "a", COVARIATES)
    ax = result.plot_overlap()
    assert [patch.get_data().values.sum() for patch in ax.patches] == pytest.approx([1, 1, -1, -1])
    assert key(ax) == ["a = 1", "a = 0", "after weighting"]
    assert [patch.get_data().values.sum() for patch in result.plot_weights().patches] == result.overlap["n"].tolist()


def test_a_love_plot_of_500_long_names_keeps_the_largest_and_their_text():
    generator = np.random.default_rng(1)
    names = [
        f"Cost in $ of $\\item_{{{k}$ as the registry recorded it at the first of all visits ({k})" for k in range(500)
    ]
    data = pd.DataFrame(generator.normal(size=(300, 500)), columns=names)
    data["_a"] = data[names[77]] + generator.normal(size=300) > 0
    balance = ca.balance(data, "_a", names, weights=np.ones(300))
    ax = balance.plot()
    ax.figure.canvas.draw()  # the names are not valid mathtext
    assert (len(rows(ax)), "40 largest of 500" in ax.get_title("left").replace("\n", " ")) == (40, True)
    assert rows(ax)[0].endswith("(77)")
    np.testing.assert_allclose(abs(points(ax)), balance.tidy()["smd_before"].abs().nlargest(40))
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert min(box.x0 for box in boxes) >= 0
    assert not any(upper.overlaps(lower) for upper, lower in zip(boxes, boxes[1:], strict=False))  # noqa: RUF007
    assert key(ca.ipw(data, names[0], "_a", names[1:3]).plot_overlap())[0] == "_a = TRUE"


def test_selection_figures(mixed):
    result = ca.bootstrap_selection(ca.flic("event ~ a + x + z + age", mixed), "a", n_boot=30)
    np.testing.assert_allclose(points(result.plot(invalid=True)), result.tidy(invalid=True)["estimate"])
    ax = result.plot_inclusion()
    np.testing.assert_allclose(np.fmax(points(ax), points(ax, "s")), result.inclusion.loc[rows(ax), "frequency"])
    ax = result.plot_bootstrap("cOR")
    assert [patch.get_data().values.sum() for patch in ax.patches] == [30, 30]
    np.testing.assert_allclose([line.get_xdata()[0] for line in ax.lines], result.tidy()["estimate"].iloc[:2])
    assert ca.bootstrap(np.mean, mixed["x"], 50, seed=1).plot().patches[0].get_data().values.sum() == 50


def test_lefebvres_figures_set_bac_beside_model_averaging(mixed):
    averaging, bac = (ca.bac(mixed, "y", "a", COVARIATES, omega) for omega in (1, np.inf))
    ax = bac.plot_inclusion()
    np.testing.assert_allclose(points(ax), averaging.inclusion.loc[rows(ax), "outcome"])
    np.testing.assert_allclose(points(ax, "s"), bac.inclusion.loc[rows(ax), "outcome"])
    *curves, full = bac.plot_estimates().lines
    assert [np.diff(c.get_xdata())[0] * c.get_ydata().sum() for c in curves] == pytest.approx([1, 1], abs=0.01)
    assert full.get_xdata()[0] == pytest.approx(ca.glm("y ~ a + x + z + g + age", mixed).params["a"])
    np.testing.assert_allclose(bac.plot_models().lines[1].get_ydata(), bac.models.query("probability > 0.01").estimate)
    np.testing.assert_allclose(points(pickle.loads(pickle.dumps(bac)).plot()), [averaging.estimate, bac.estimate])
    with pytest.raises(ca.InputError, match="method='mcmc'"):
        bac.plot_trace()


def test_omega_curves_traces_and_strategies(mixed):
    choice = ca.choose_omega(mixed, "y", "x", ["z", "age"], [np.inf, 1, 5], repeats=5, seed=1)
    ax = choice.grid.plot()
    assert dict(zip(ax.get_xticks(), (t.get_text() for t in ax.get_xticklabels()), strict=True)) == {
        0: "1",
        1: "5",
        2: "∞",
    }
    np.testing.assert_allclose(ax.lines[0].get_ydata(), choice.tidy()["estimate"].sort_index())
    np.testing.assert_allclose(choice.plot().lines[0].get_ydata(), choice.tidy()["criterion"].sort_index())
    sampled = ca.bac(mixed, "y", "x", ["z", "age", "g"], method="mcmc", draws=200, seed=1)
    chains = [line.get_ydata() for line in sampled.plot_trace()[0].lines]
    assert (len(chains), np.mean(chains)) == (4, pytest.approx(sampled.estimate))
    strategies = ca.bac_strategies(mixed, "y", "a", ["x"], n_boot=0)
    np.testing.assert_allclose(points(strategies.plot()), strategies.estimates)


def test_a_plot_draws_on_the_axes_given(mixed):
    fit, (_, axes) = ca.glm("y ~ x", mixed), pyplot.subplots(ncols=2)
    assert (fit.plot(ax=axes[1]), len(pyplot.get_fignums())) == (axes[1], 1)
    with pytest.raises(ca.InputError, match="ax must be 1"):
        fit.plot(ax=axes)


def test_mccandlesss_figures_and_the_traces(mixed):
    result = ca.bpsa(mixed, "event", "a", ["x", "z", "age"], draws=300, seed=1)
    np.testing.assert_allclose(result.plot_scores().lines[0].get_ydata(), 1 / (1 + np.exp(-result.log_odds["BPSA"])))
    check = result.balance()
    for respect in ("treatment", "outcome"):
        axes = check.plot(respect)
        assert ([ax.get_title("left") for ax in axes], rows(axes[0])) == (["crude", "PSA", "BPSA"], ["x", "z", "age"])
        np.testing.assert_allclose(np.hstack([points(ax) for ax in axes]), check.tidy().xs(respect)["estimate"])
    np.testing.assert_allclose(limits(result.plot("cOR")), result.tidy().loc[["cOR"], ["lower", "upper"]])
    (ax,) = result.plot_trace("age")
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], result.draws.values["gamma"][..., 3])
    with pytest.raises(ca.InputError, match="Did you mean 'gamma'"):
        result.plot_trace("gama")
