import warnings

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import covadjust as ca
from covadjust.data.examples import load_fixture
from covadjust.data.shipped import R_REFERENCE
from covadjust.parity.cases.formulas import design_summary
from covadjust.parity.comparison import compare_values
from covadjust.rbridge.codec import decode

MIXED = load_fixture("data/mixed")
NUMBERS = ["x", "z", "gappy", "log(pos)", "I(k^2)", "`body mass`", "scale(age)", "poly(x.base, 2)", "ns(o, 2)"]
FACTORS = ["h", "g", "flag", "site", "grade", "factor(a)", "cut(age, c(0, 55, 99))"]


def right_sides(variables, leaves):
    def combine(inner):
        operators = st.sampled_from(["+", "+", "*", ":", "/", "-", "%in%"])
        return st.builds("({} {} {})".format, inner, operators, inner) | st.builds("({} + {})^2".format, inner, inner)

    return st.recursive(st.sampled_from(variables), combine, max_leaves=leaves)


def resampled(seed):
    rng = np.random.default_rng(seed)
    data = MIXED.sample(int(rng.integers(150, 400)), replace=True, random_state=seed, ignore_index=True)
    return data.assign(x=data.x + rng.normal(size=len(data)), event=rng.random(len(data)) < 0.3 + 0.2 * data.event)


@settings(max_examples=400)
@given(right_sides(NUMBERS + FACTORS, 6), st.sampled_from(["", "", " - 1", " + 0"]), st.integers(0, 999))
def test_random_formulas_give_model_matrix(r, right, end, seed):
    arguments = {"data": resampled(seed), "formula": f"y ~ {right}{end}", "shown": 999}
    ours = design_summary(**arguments)
    assume(ours["columns"])
    compare_values(decode(r.call([R_REFERENCE / "model.R"], "design_summary", arguments).value), ours).assert_ok()


@settings(max_examples=80)
@given(
    right_sides(NUMBERS[:7] + FACTORS[:3], 3),
    st.sampled_from(["firth", "flic", "flac", "event binomial", "y gaussian", "count poisson", "cost Gamma"]),
    st.sampled_from([None, "w"]),
    st.integers(0, 999),
)
def test_random_models_give_glm_and_logistf(r, right, model, weights, seed):
    outcome, _, family = model.partition(" ")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ca.CovadjustWarning)
        try:
            if family:
                fit = ca.glm(f"{outcome} ~ {right}", resampled(seed), family, weights=weights)
            else:
                fit = getattr(ca, model)(f"event ~ {right}", resampled(seed), weights)
        except ca.InputError:  # aliased columns, on which logistf fails too
            assume(False)
        assume(not fit.notes and fit.rank < 14)
        ca.cross_validate(fit, limits=not family or family == "binomial", session=r).assert_ok()


def test_users_text_stays_text_in_r(r, mixed, tmp_path):
    trap = f'"); file.create("{tmp_path.as_posix()}/ran"); ("'
    data = mixed.assign(g=mixed.g.replace("Drug", trap)).rename(columns={"x": "a`b) + stop('no'"})
    ca.cross_validate(ca.glm("y ~ .", data[["y", "g", "a`b) + stop('no'"]]), session=r).assert_ok()
    assert not list(tmp_path.iterdir())


def test_arrays_and_selected_fits_can_be_cross_validated(r, mixed):
    x = np.column_stack([np.ones(160), mixed.x, mixed.gappy])
    ca.cross_validate(ca.flic(mixed.event, x, weights=mixed.w, offset=mixed.o), session=r).assert_ok()
    selected = ca.backward(ca.firth("answer ~ x + gappy + ns(z, 2) + ifelse(a == 1, g, 'none')", mixed)).fit
    ca.cross_validate(selected, session=r).assert_ok()


@pytest.mark.filterwarnings("ignore::covadjust.errors.CovadjustWarning")
def test_a_difference_says_which_side_has_the_better_optimum(r):
    comparison = ca.cross_validate(ca.firth("y ~ x", load_fixture("cases/firth-two-maxima/data")), session=r)
    assert not comparison.ok
    assert "Our estimates have the higher objective, by 7.74" in str(comparison)


def test_a_text_outcome_reaches_r_with_our_event(r, mixed):
    data = mixed.assign(status=np.where(mixed.event == 1, "case", "control"))
    ca.cross_validate(ca.glm("status ~ x", data, "binomial"), limits=False, session=r).assert_ok()
    ca.cross_validate(ca.firth(data["status"], np.column_stack([np.ones(160), data.x])), session=r).assert_ok()
