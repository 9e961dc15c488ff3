"""Values passed beside the data meet the right rows, or are refused."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import covadjust as ca
from covadjust.formula.design import build_design
from covadjust.formula.table import Table

LONG = 202401010000000000


@pytest.fixture
def data():
    rng = np.random.default_rng(1)
    n = 60
    columns = {"y": rng.normal(size=n), "x": rng.normal(size=n), "a": rng.integers(0, 2, n)}
    return pd.DataFrame(columns | {"w": rng.uniform(1, 3, n), "site": np.arange(n) // 4})


def same(first, second):
    np.testing.assert_allclose(first, second, rtol=1e-9)


@pytest.mark.parametrize("reordered", ["data", "values", "both"])
@pytest.mark.parametrize("labels", ["numbers", "text", "pairs"])
def test_a_series_meets_its_rows_whichever_was_reordered(data, reordered, labels):
    if labels == "text":
        data.index = [f"p{row}" for row in data.index]
    if labels == "pairs":
        data.index = pd.MultiIndex.from_arrays([data.site, data.index % 4])
        data.index.names = None, None
    rows = data if reordered == "values" else data.sort_values("x")
    beside = data if reordered == "data" else data.sort_values("y")
    right = ca.glm("y ~ a", data, weights="w", offset="x").robust(cluster="site")
    by_formula = ca.glm("y ~ a", rows, weights=beside.w, offset=beside.x)
    by_matrix = ca.glm(beside.y, rows.assign(one=1)[["one", "a"]], weights=beside.w, offset=beside.x)
    for fit in (by_formula, by_matrix):
        same(fit.params, right.params)
        same(fit.robust(cluster=beside.site).bse, right.bse)
        same(fit.fittedvalues[data.index], right.fittedvalues)
    same(by_formula.predict(rows, offset=beside.x)[data.index], right.fittedvalues)


def test_either_side_may_have_been_filtered(data):
    part = data[data.x > 0]
    right = ca.glm("y ~ a", part, weights="w").params
    same(ca.glm("y ~ a", part, weights=data.w).params, right)
    same(ca.glm("y ~ a", data, weights=part.w).params, right)


@pytest.mark.parametrize("gaps", [[3, 17], [58, 59]])
@pytest.mark.parametrize("kind", ["pandas", "polars", "stacked"])
def test_a_fits_own_values_go_back_when_rows_were_left_out(data, gaps, kind):
    data.loc[gaps, "x"] = np.nan
    complete = data.dropna()
    right = ca.glm("y ~ a", complete, weights=ca.glm("w ~ x", complete).fittedvalues.to_numpy()).params
    if kind == "stacked":
        data.index = data.index % 30
    given = pl.DataFrame(data.to_dict("list")) if kind == "polars" else data
    same(ca.glm("y ~ a", given, weights=ca.glm("w ~ x", given).fittedvalues).params, right)


def test_what_cannot_be_matched_is_refused(data):
    part, stacked = data[data.x > 0], data.set_axis(data.index % 30)
    for rows, weights, cause in [
        (part, pd.Series(part.w.to_numpy()), "lacks the labels"),
        (data, data.w.set_axis(data.index + 100), "lacks the labels"),
        (data, part.w.reset_index(drop=True), "renumbered"),
        (part.reset_index(drop=True), data.w, "renumbered"),
        (stacked, data.w, "repeated"),
        (stacked.sort_values("x"), stacked.w, "repeated"),
        (pl.DataFrame(data.to_dict("list")), data.w.sort_values(), "reordered"),
        (data, part.w.to_numpy(), "one value for each"),
    ]:
        with pytest.raises(ca.InputError, match=f"weights.*{cause}"):
            ca.glm("y ~ a", rows, weights=weights)


def test_the_series_of_a_dict_meet_by_index(data):
    ordered = data.sort_values("x")
    columns = {"y": ordered.y, "a": data.a, "x": ordered.x.to_numpy()}
    same(ca.glm("y ~ a + x", columns).params, ca.glm("y ~ a + x", data).params)


def test_a_frame_beside_the_data_counts_by_its_values(data):
    beside = pd.DataFrame({"x": 2 * data.x, "id": data.site + LONG}).iloc[:0:-1]
    table, names = Table(data).with_frame(beside, "covariates")
    assert names == ("x", "id")
    same(table["x"], [np.nan, *(2 * data.x[1:])])
    same(table.groups("id", "cluster", np.arange(1, 60)), data.site[1:])
    with pytest.raises(ca.InputError, match="different values for 'x'"):
        table.with_frame(data[["x"]], "outcome_covariates")


def test_a_fit_keeps_its_own_copy_of_every_array(data):
    y, w, x = data.y.to_numpy(copy=True), data.w.to_numpy(copy=True), np.c_[np.ones(60), data.x]
    fit = ca.glm(y, x, weights=w, offset=w)
    fitted, tests = fit.fittedvalues, ca.drop1(fit)
    y[:], w[:], x[:] = 0, 1, 2
    same(fit.fittedvalues, fitted)
    pd.testing.assert_frame_equal(ca.drop1(fit), tests)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: {"x": x},
        lambda x: pd.DataFrame({"x": x}, copy=False),
        lambda x: pl.DataFrame({"x": x}),
        lambda x: pa.table({"x": x}).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_a_table_shares_no_memory_with_the_user(wrap):
    x = np.arange(5.0)
    table = Table(wrap(x))
    x[:] = 0
    same(table["x"], np.arange(5))


def test_masked_values_are_missing(data):
    hidden = np.arange(60) < 7
    right = ca.glm("y ~ a", data[~hidden], weights="w").params
    x = np.c_[np.ones(60), data.a]
    y, a, w = (data[name].to_numpy() for name in "yaw")
    for fit in [
        ca.glm(y, np.ma.array(x, mask=np.c_[hidden, hidden]), weights=w),
        ca.glm(np.ma.array(y, mask=hidden), x, weights=w),
        ca.glm("y ~ a", data, weights=np.ma.array(w, mask=hidden)),
        ca.glm("y ~ a", {"y": y, "a": np.ma.array(a, mask=hidden)}, weights=w),
    ]:
        same(fit.params, right)


def test_an_arrow_dictionary_keeps_its_order():
    plain = pd.DataFrame({"g": pd.Categorical(["b", "a", None, "c"], ["c", "b", "a"], ordered=True)})
    factor = Table(pa.Table.from_pandas(plain).to_pandas(types_mapper=pd.ArrowDtype))["g"]
    assert (factor.levels, factor.codes.tolist(), factor.ordered) == (("c", "b", "a"), [1, 2, -1, 0], True)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "Int64", "object", "int64[pyarrow]", "polars"])
def test_long_identifiers_stay_distinct(data, dtype):
    right = ca.glm("y ~ a", data).robust(cluster="site").bse
    if dtype == "polars":
        long = pl.DataFrame(data.to_dict("list") | {"id": (data.site + LONG).tolist()})
        long = pl.concat([long, long.clear(1)])
    else:
        long = data.assign(id=(data.site + LONG).astype(dtype))
    for cluster in ("id", long["id"]):
        same(ca.glm("y ~ a", long).robust(cluster=cluster).bse, right)
    assert build_design("~ factor(id)", long).names[1:] == tuple(f"factor(id){LONG + k}" for k in range(1, 15))


def test_whole_numbers_are_spelt_as_integers():
    design = build_design("~ factor(dose) + I(dose / 100000)", {"dose": [0, 100000, 2000000, None]})
    assert design.names[1:] == ("factor(dose)100000", "factor(dose)2000000", "I(dose/1e+05)")


def test_times_are_the_numbers_that_r_holds():
    days = pd.Series(pd.to_datetime(["1970-01-11", None, "2000-01-01"]))
    for column, right in [
        (days, [10, np.nan, 10957]),
        (days.dt.date, [10, np.nan, 10957]),
        (days.astype("date32[pyarrow]"), [10, np.nan, 10957]),
        (days - days[0], [0, np.nan, 10947]),
        (days.dt.tz_localize("UTC"), [864000, np.nan, 946684800]),
        (pd.Series([datetime.time(1, 0, 1), None, datetime.time(0)]), [3601, np.nan, 0]),
    ]:
        same(Table({"when": column})["when"], right)
