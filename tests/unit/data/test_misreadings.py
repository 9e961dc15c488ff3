"""Inputs that are easy to misread, with R's answers. The files are synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

import covadjust as ca

FILES = Path(__file__).parents[2] / "stored/files"
COVARIATES = ["age", "z", "g"]
IPW_EFFECT = 2.2026913
SLOPE, SLOPE_OF_80_ROWS = 2.782418245, 2.837337202  # of a in lm(c ~ a + z)


@pytest.fixture
def cohort():
    return pd.read_csv(FILES / "cohort.csv")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def effect(result):
    return result.tidy().loc["RD", "estimate"]


def slope(path, formula="c ~ a + z", term="a", **options):
    return ca.glm(formula, ca.read(path, **options)).params[term]


def test_series_after_sorting(cohort):
    scores, by_age = ca.ipw(cohort, "c", "a", COVARIATES).scores, cohort.sort_values("age")
    assert effect(ca.ipw(by_age, "c", "a", COVARIATES, propensity=scores)) == pytest.approx(IPW_EFFECT)
    assert ca.glm("c ~ a + z", by_age, weights=cohort.w).params["a"] == pytest.approx(2.6863032)
    assert ca.glm("c ~ a + z", by_age).robust("HC0", cluster=cohort.site).bse["a"] == pytest.approx(0.28455737)


def test_frame_of_covariates(cohort):
    other = cohort[["age", "z"]][::-1].reset_index(drop=True)
    right = effect(ca.ipw(cohort.assign(**other), "c", "a", ["age", "z"]))
    assert effect(ca.ipw(cohort, "c", "a", other)) == pytest.approx(right)


def test_long_identifiers(cohort):
    short = cohort.assign(id=np.arange(240) // 3)
    long = short.assign(id=short.id + 202401010000000000)
    right, found = (ca.glm("c ~ a", data).robust(cluster="id").bse["a"] for data in (short, long))
    assert found == pytest.approx(right)


def test_masked_matrix(cohort):
    y, x = cohort.c.to_numpy(), np.c_[np.ones(240), cohort.age]
    x[:10, 1] = -999
    assert ca.glm(y, np.ma.masked_equal(x, -999)).params.iloc[1] == pytest.approx(ca.glm(y[10:], x[10:]).params.iloc[1])


def test_arrow_level_order(cohort):
    plain = cohort.assign(period=pd.Categorical(np.where(cohort.a, "after", "before"), ["before", "after"]))
    arrow = pa.Table.from_pandas(plain).to_pandas(types_mapper=pd.ArrowDtype)
    assert effect(ca.ipw(arrow, "c", "period", COVARIATES)) == pytest.approx(IPW_EFFECT)


def test_windows_text(cohort, saved):
    text = cohort.replace({"north": "Zürich"}).to_csv(index=False)
    for encoding in ("cp1252", "utf-16"):
        assert "Zürich" in set(ca.read(saved(text.encode(encoding))).g)
    assert slope(FILES / "windows_label.xpt") == pytest.approx(SLOPE_OF_80_ROWS)


def test_unlabelled_totals(cohort, saved):
    rows = cohort[["g", "c", "a", "z"]]
    total = f",{rows.c.sum():.2f},{rows.a.sum()},{rows.z.sum():.2f}\n"
    assert slope(saved(rows.to_csv(index=False) + total)) == pytest.approx(SLOPE)


def test_ditto_marks(cohort, saved):
    lines = cohort.assign(note="ok").to_csv(index=False).split("\n")
    for line in (10, 200):
        lines[line] = lines[line].replace("ok", '"')
    assert slope(saved("\n".join(lines)), check=["c", "a", "z"]) == pytest.approx(SLOPE)


def test_notes_above_the_header():
    assert slope(FILES / "banner.xlsx") == pytest.approx(SLOPE_OF_80_ROWS)
    assert slope(FILES / "banner.xlsx", header=4) == pytest.approx(SLOPE_OF_80_ROWS)


def test_parquet_integer_factor(cohort, saved):
    frame = cohort.astype({"site": "category"})
    assert ca.read(saved(frame.to_parquet(), "data.parquet")).site.dtype == frame.site.dtype


def test_r_columns():
    assert slope(FILES / "user_missing.rds", "c ~ a + age") == pytest.approx(3.129629656)
    assert slope(FILES / "add_na.rds", "c ~ a + g") == pytest.approx(3.631171284)
    assert slope(FILES / "as_character.rds", "y ~ age + site", "age") == pytest.approx(0.10524426331)


@pytest.mark.parametrize("suffix", ["rds", "dta", "sav"])
def test_level_named_na(suffix):
    assert slope(FILES / f"level_na.{suffix}", "c ~ a + g") == pytest.approx(3.625564018)


@pytest.mark.parametrize("check", [None, ["c", "a", "z"]])
def test_odd_unused_column(check):
    assert slope(FILES / "year_typo.sav", check=check) == pytest.approx(SLOPE_OF_80_ROWS)


def test_date_covariate(cli):
    assert "3.651730" in cli("fit", FILES / "dates.dta", "c ~ a + when", "--format", "csv")[1]


@pytest.mark.parametrize("suffix", [".dta", ".sav", ".xpt"])
def test_variable_labels_are_kept(cohort, tmp_path, suffix):
    write = {".dta": pyreadstat.write_dta, ".sav": pyreadstat.write_sav, ".xpt": pyreadstat.write_xport}[suffix]
    write(cohort[["age", "z"]], str(tmp_path / f"data{suffix}"), column_labels={"age": "Age, years"})
    assert ca.read(tmp_path / f"data{suffix}").attrs["labels"] == {"age": "Age, years"}


def test_a_bootstrap_of_counts_draws_the_people():
    by_weights = ca.firth("y ~ a + g", ca.read(FILES / "frequencies.csv"), weights="w")
    by_trials = ca.glm("cbind(ev, n - ev) ~ a + g", ca.read(FILES / "counts.csv"), "binomial")
    for fit in (by_weights, by_trials):
        assert ca.standardize(fit, "a", n_boot=300, seed=1).tidy().loc["RD", "se"] == pytest.approx(0.0078597, 0.15)


def test_ip_weights_give_the_error_of_svyglm(cohort):
    fit = ca.glm("y ~ a", cohort, "binomial", weights=ca.ipw(cohort, "y", "a", COVARIATES).weights)
    assert ca.standardize(fit, "a").tidy().loc["RD", "se"] == pytest.approx(0.07348077, 0.05)


def test_an_outcome_coded_one_and_two_is_binary(cohort):
    with pytest.warns(ca.CovadjustWarning, match="coded 1 and 2"):
        found = ca.ipw(cohort.assign(y=cohort.y + 1), "y", "a", COVARIATES)
    pd.testing.assert_frame_equal(found.tidy(), ca.ipw(cohort, "y", "a", COVARIATES).tidy())
