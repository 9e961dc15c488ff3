import contextlib
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import covadjust as ca
from covadjust.data.examples import load_fixture
from covadjust.formula.design import build_design
from covadjust.formula.functions import FUNCTIONS
from covadjust.formula.special_forms import SPECIAL_FORMS
from covadjust.formula.syntax import deparse, parse, quote

SMALL = load_fixture("data/mixed").head(40)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ agee", "no column 'agee'. Did you mean 'age'"),
        ("y ~ s(x)", r"function s\(\) is not supported"),
        ("y ~ np.log(pos)", "Did you mean 'log'"),
        ("y ~ __import__('os')", "Unexpected"),
        ("y ~ base::system('ls')", r"base::system\(\) is not supported"),
        ("y ~ x + (1 | id)", "random effects"),
        ("y ~ data$x", r"'\$'"),
        ("y ~ x +", "ends too soon"),
        ("y x", "backticks"),
        ("x + z", "no '~'"),
        ("~ x", "no outcome"),
        ("y ~ y + x", "both sides"),
        ("y ~ 2 * x", r"inside I\(\)"),
        ("y ~ x^0.5", r"I\(x\^0.5\)"),
        ("y ~ log(g)", "needs numbers"),
        ("y ~ ns(x, dof = 3)", "'dof' is not supported"),
        ("y ~ poly(x, z)", "one number"),
        ("y ~ relevel(g, 'drug')", "one of the levels"),
        ("y ~ I(k == c(1, 2))", "%in%"),
        ("y ~ ifelse(a == 1, site, 'x')", "codes"),
        ("y ~ log(ties)", r"'log\(ties\)' is infinite in row"),
        ("y ~ factor(a > 5)", "one level"),
        ("y ~ x:offset(o)", "interaction"),
        ("y ~ C(k, sum)", r"Write factor\(k\)"),
        ("y ~ C(g, mine)", "'mine' are not supported"),
        ("y ~ C(g, contr.sum(2))", "for 2 levels"),
        ("y ~ case_when(x > 0 ~ 'a', TRUE ~ 0)", "mix text and numbers"),
        ("y ~ case_when(x > 0, 1)", "neither a case"),
        ("y ~ if_else(a, 1, 0)", "TRUE or FALSE"),
        ("y ~ rank(gappy)", "na.last"),
        ("y ~ rcs(a)", "different knots"),
        ("y ~ I(x - quantile(x, 0.5, type = 10))", "from 1 to 9"),
        ("y ~ I(age == '2020-01-31')", r'as.Date\("2020-01-31"\)'),
    ],
)
def test_what_is_unsupported_is_refused_by_name(mixed, formula, message):
    with pytest.raises(ca.InputError, match=message):
        ca.glm(formula, mixed)


@pytest.mark.parametrize(
    "right",
    [".^10", "(" * 500 + "x" + ")" * 500, "I(" + "-" * 900 + "x)", "factor(x):factor(z)", "x+" * 150_000 + "x"],
    ids=range(5),
)
def test_limits_are_refused_quickly(mixed, right):
    start = time.process_time()
    with pytest.raises(ca.InputError, match=r"over|more than|limits|too many"):
        ca.glm(f"y ~ {right}", mixed)
    assert time.process_time() - start < 10  # a guard against a hang, not a measure of speed


def test_a_long_sum_does_not_nest():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(3, 1500))).add_prefix("v")
    assert len(build_design("v0 ~ " + " + ".join(data.columns[1:]), data).names) == 1500


LEAVES = st.sampled_from(
    ["x", "k", "g", "grade", "flag", "gappy", ".", "0", "1", "2", "1e308", "NA", "TRUE", "'u'", "c(1, 3)"]
)
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from([*"+-*/:^<&|", "%in%", "==", "%%", "~"]), inner)
        | st.builds(
            lambda name, args: f"{name}({', '.join(args)})",
            st.sampled_from([*FUNCTIONS, *SPECIAL_FORMS, "!"]),
            st.lists(inner, max_size=3),
        )
    ),
    max_leaves=6,
)


@pytest.mark.filterwarnings("ignore::covadjust.errors.CovadjustWarning")
@settings(max_examples=1500)
@given(EXPRESSIONS | st.text("xyg01 ()+-*:^~`'\\,=%.$[]I", max_size=12))
def test_any_formula_gives_a_design_or_our_own_error(right):
    with contextlib.suppress(ca.InputError):
        assert np.isfinite(build_design(f"y ~ {right}", SMALL).matrix).all()


@given(EXPRESSIONS)
def test_deparsed_text_reads_back_as_the_same_tree(text):
    with contextlib.suppress(ca.FormulaError):
        assert parse(deparse(parse(text))) == parse(text)


@given(st.text(min_size=1).filter(lambda name: name not in ("y", ".")))
def test_any_column_name_can_be_quoted(name):
    design = build_design(f"y ~ {quote(name)}", {"y": [1, 2], name: [3, 5]})
    assert design.matrix[:, 1].tolist() == [3, 5]


def test_nullable_and_object_columns_are_the_plain_ones(mixed):
    formula = "y ~ k + gappy + flag + g"
    plain = mixed.assign(k=mixed.k.mask(mixed.index == 3), g=mixed.g.mask(mixed.index == 5))
    for other in (plain.convert_dtypes(), plain.astype(object)):
        pd.testing.assert_series_equal(ca.glm(formula, other).params, ca.glm(formula, plain).params)


def test_polars_gives_the_pandas_result(mixed):
    columns = {
        name: [None if pd.isna(v) else v for v in mixed[name].tolist()]
        for name in ["y", "gappy", "k", "flag", "g", "h", "site"]
    }
    frame = pl.DataFrame(columns).cast({"site": pl.Enum(list(mixed.site.cat.categories)), "h": pl.Categorical})
    formula = "y ~ gappy + flag + g + h + site"
    pd.testing.assert_frame_equal(
        ca.glm(formula, frame, weights=frame["k"]).tidy(), ca.glm(formula, mixed, weights="k").tidy()
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"y": [], "x": []}), "no rows"),
        (pd.DataFrame([[1, 2, 3]], columns=["y", "x", "x"]), "several columns named 'x'"),
        ({"y": [1, 2], "x": [1, "a"]}, "Column 'x' holds values of type"),
        ({"y": [1, 2], "x": [np.nan, np.nan]}, "'x' is missing in 2 of 2"),
        ("file.csv", "DataFrame"),
    ],
)
def test_bad_data_are_named(data, message):
    with pytest.raises(ca.InputError, match=message):
        ca.glm("y ~ x", data)


def test_rows_lost_to_a_transform_are_reported(mixed):
    with pytest.warns(ca.CovadjustWarning, match=rf"log\(x\)' is undefined in {(mixed.x < 0).sum()} rows"):
        ca.glm("y ~ log(x)", mixed)


def test_new_data_use_the_stored_state_and_refuse_new_levels(mixed):
    fit = ca.glm("y ~ cut(age, 3) + factor(k, labels = 'k') + poly(x, 2) + g + as.numeric(grade)", mixed)
    np.testing.assert_allclose(fit.predict(mixed.iloc[[7]].astype({"g": "category"})), fit.predict().iloc[[7]])
    assert fit.predict(mixed.head(2).assign(g=[None, "Drug"])).isna().tolist() == [True, False]
    with pytest.raises(ca.InputError, match="new levels 'other'"):
        fit.predict(mixed.assign(g="other"))


@pytest.mark.parametrize(
    "term",
    [
        "C(g, sum)",
        "C(droplevels(site), contr.helmert(3))",
        "rcs(age, 4)",
        "rank(age)",
        "rank(g, ties.method = 'max')",
        "addNA(gappy > 0)",
        "interaction(g, h, drop = TRUE)",
        "paste(h, flag)",
        "I(x / IQR(x))",
        "case_when(x > 0 ~ 'up', .default = 'down')",
    ],
)
def test_one_row_of_new_data_is_coded_as_it_was_in_the_fit(mixed, term):
    fit = ca.glm(f"y ~ {term}", mixed)
    np.testing.assert_allclose(fit.predict(mixed.iloc[[7]].astype({"g": str})), fit.predict().iloc[[7]])


def test_the_name_of_a_contrast_is_no_column(mixed):
    data = mixed.rename(columns={"a": "treatment"})
    coded, plain = (ca.ipw(data, "y", "treatment", [term]).tidy() for term in ("C(g, treatment)", "g"))
    pd.testing.assert_frame_equal(coded, plain)


def test_dates_are_levels_by_their_text():
    data = {"when": pd.to_datetime(["2021-03-01", "2020-01-31", "2020-01-31"])}
    design = build_design("~ factor(when) + I(when > as.Date('2020-06-01'))", data)
    assert (design.names[1], design.matrix[:, 2].tolist()) == ("factor(when)2021-03-01", [1, 0, 0])
