import pickle

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.imputation.draws import DONORS, near_donors


def test_a_seed_gives_the_same_sets_on_any_number_of_threads(data, sets):
    pd.testing.assert_frame_equal(ca.impute(data, 4, 3, seed=1, n_jobs=3).long(), sets.long())
    assert not ca.impute(data, 4, 3, seed=2).complete(0).equals(sets.complete(0))
    assert not sets.complete(1).equals(sets.complete(0))


def test_only_gaps_are_filled_with_observed_values_of_the_columns_own_type(data):
    data = data.assign(
        level=pd.Categorical(data["group"], ["c", "b", "a", "never"], ordered=True),
        flag=pd.array(data["event_seen"] == 1, "boolean"),
        count=data["bmi"].round().astype("Int64").sample(frac=1, random_state=1).array,
        day=pd.to_datetime(data["y_seen"].round(1), unit="D"),
    ).drop(columns=["group", "y_seen"])
    data.loc[:20, "flag"] = pd.NA
    data.index = [f"p{k}" for k in range(len(data))]
    before = data.copy()
    completed = ca.impute(data, 2, 2, seed=1).complete(1)
    pd.testing.assert_frame_equal(data, before)
    pd.testing.assert_frame_equal(completed.mask(data.isna()), data, check_dtype=False)
    assert completed.dtypes.equals(data.dtypes)
    assert all(completed[name].isin(data[name].dropna()).all() for name in data)


def test_polars_gives_the_same_sets(data, sets):
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(data.astype(object).where(data.notna(), None).to_dict("list"))
    other = ca.impute(frame, 4, 3, seed=1)
    pd.testing.assert_frame_equal(
        ca.glm("y_seen ~ bmi + group", other).tidy(), ca.glm("y_seen ~ bmi + group", sets).tidy()
    )


def test_memory_holds_the_data_once_and_the_imputed_cells(data):
    few, many = (len(pickle.dumps(ca.impute(data, m, 1, seed=1))) for m in (2, 22))
    assert (many - few) / 20 < 5 * data.isna().to_numpy().sum()


def test_donors_are_the_nearest():
    generator = np.random.default_rng(1)
    offered, wanted = generator.normal(size=40), np.repeat([-9, -0.3, 0.5, 9], 200)
    chosen = near_donors(offered, wanted, generator)
    for value in set(wanted):
        assert set(chosen[wanted == value]) == set(np.argsort(np.abs(offered - value))[:DONORS])


def test_separation_does_no_harm():
    generator = np.random.default_rng(1)
    female = generator.random(600) < 0.5
    pregnant = np.where(generator.random(600) < 0.3, np.nan, female & (generator.random(600) < 0.4))
    data = pd.DataFrame({"female": female, "pregnant": pregnant, "noise": generator.normal(size=600)})
    long = ca.impute(data, 20, 2, seed=1).long().query("`.imp` > 0")
    shares = long[np.tile(np.isnan(pregnant), 20)].groupby("female")["pregnant"].mean()
    assert shares[False] < 0.03
    assert shares[True] == pytest.approx(0.4, abs=0.07)


@pytest.mark.parametrize("options", [{"by": "a"}, {"formula": "y ~ a * x"}])
def test_effect_modification_survives(options):
    generator = np.random.default_rng(1)
    a, x = generator.integers(2, size=4000), generator.normal(size=4000)
    y = x * (2 * a - 1) + generator.normal(size=4000)
    data = pd.DataFrame({"y": y, "a": a, "x": np.where(generator.random(4000) < 0.4, np.nan, x)})
    assert ca.glm("y ~ a * x", ca.impute(data, 5, 2, seed=1, **options)).params["a:x"] == pytest.approx(2, abs=0.1)
    assert ca.glm("y ~ a * x", ca.impute(data, 5, 2, seed=1)).params["a:x"] < 1.5


def test_a_time_to_event_enters_as_its_event_and_hazard():
    generator = np.random.default_rng(1)
    x = generator.normal(size=5000)
    t = generator.exponential(np.exp(-0.7 * x)) ** 4  # the time itself says little on a linear scale
    data = pd.DataFrame({"time": np.minimum(t, 300), "died": t < 300, "x": np.where(np.arange(5000) % 2, np.nan, x)})
    formula = "Surv(time, died) ~ x"
    informed, plain = (ca.cox(formula, ca.impute(data, 5, 1, seed=1, formula=given)) for given in (formula, None))
    assert plain.params["x"] < informed.params["x"] == pytest.approx(0.7, abs=0.07)


@pytest.mark.parametrize("size", [3, 40])
def test_imputed_values_resemble_their_cluster(size):
    generator = np.random.default_rng(1)
    cluster = np.arange(1200) // size
    level = generator.normal(size=1200)[cluster]
    y = np.where(generator.random(1200) < 0.3, np.nan, level + 0.5 * generator.normal(size=1200))
    sets = ca.impute({"y": y, "cluster": cluster}, 2, 1, seed=1, cluster="cluster")
    assert np.corrcoef(sets.complete(0)["y"][np.isnan(y)], level[np.isnan(y)])[0, 1] > 0.5


def test_identifiers_and_empty_columns_are_left_alone_and_named(data):
    sets = ca.impute(data.assign(name=[f"p{k}" for k in range(len(data))], empty=np.nan), 2, 1, seed=1)
    assert "too many levels: 'name', 'empty'" in repr(sets)
    assert sets.complete(0)["empty"].isna().all()


def test_sets_from_elsewhere_are_taken_as_a_long_table_or_a_list(sets):
    expected = ca.glm("y_seen ~ bmi + group", sets).tidy()
    long = sets.long()
    stata = long.rename(columns={".imp": "_mi_m", ".id": "_mi_id"}).sample(frac=1, random_state=1)
    for given in (long, long.query("`.imp` > 0"), stata, [sets.complete(k) for k in range(4)]):
        pd.testing.assert_frame_equal(ca.glm("y_seen ~ bmi + group", ca.imputed_sets(given)).tidy(), expected)
    pd.testing.assert_series_equal(ca.imputed_sets(long).tidy()["missing"], sets.tidy()["missing"])


def test_plots_have_a_panel_for_each_column_and_a_line_for_each_set(sets):
    assert [len(panel.lines) for panel in sets.plot_trace()] == [4] * 4
    assert [len(panel.lines) for panel in sets.plot_density(["bmi", "group"])] == [5, 4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data, sets: ca.impute(data, m=1), "m must be a whole number from 2"),
        (lambda data, sets: ca.impute(data, iterations=0), "iterations must be"),
        (lambda data, sets: ca.impute(data, seed="one"), "seed must be"),
        (lambda data, sets: ca.impute(data[:0]), "no rows"),
        (lambda data, sets: ca.impute(data, columns=["bmj"]), "Did you mean 'bmi'"),
        (lambda data, sets: ca.impute(data, by="x"), "by must be a column of a few levels"),
        (lambda data, sets: ca.impute(data.assign(x=np.inf)), "'x' has infinite values"),
        (lambda data, sets: ca.impute(sets), "already imputed"),
        (lambda data, sets: sets.complete(4), "from 0 to 3"),
        (lambda data, sets: sets.plot_trace("age"), "'age' was not imputed"),
        (lambda data, sets: sets.subset("age > 400"), "No row is in the subset"),
        (lambda data, sets: ca.imputed_sets(data), "to tell the sets apart"),
        (lambda data, sets: ca.imputed_sets([data]), "two or more"),
        (lambda data, sets: ca.imputed_sets([data, data[1:]]), "differ in their rows"),
        (lambda data, sets: ca.bac(sets, "y_seen", "a", ["bmi"]), "Imputed sets cannot be used"),
        (lambda data, sets: ca.effect(sets, "died", "a", ["bmi"], "backward"), "backward takes no imputed sets"),
        (lambda data, sets: ca.backward(ca.glm("y_seen ~ a + bmi", sets)), "imputed sets"),
    ],
)
def test_bad_input_is_refused(data, sets, call, message):
    with pytest.raises(ca.InputError, match=message):
        call(data, sets)
