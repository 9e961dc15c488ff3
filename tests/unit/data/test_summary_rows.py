"""Rows under a table that summarise it are never fitted, and observations are never taken for them."""

import numpy as np
import pandas as pd
import pytest

import covadjust as ca

BLOCKS = {
    "sum": ["sum"],
    "mean": ["mean"],
    "sd": ["std"],
    "mean and sd": ["mean", "std"],
    "description": ["count", "mean", "std", "min", "median", "max"],
}


@pytest.fixture
def table(mixed):
    return mixed[["g", "y", "a", "x", "gappy", "age"]]


@pytest.fixture(params=["csv", "xlsx"])
def read(request, tmp_path):
    def run(*frames, **options):
        rows = [row for frame in frames for row in frame.reindex(columns=frames[0].columns).astype(object).values]
        whole, path = pd.DataFrame(rows, columns=frames[0].columns), tmp_path / f"data.{request.param}"
        (whole.to_csv if request.param == "csv" else whole.to_excel)(path, index=False)
        return ca.read(path, **options)

    return run


def rows(**columns):
    return pd.DataFrame(columns)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("block", BLOCKS)
def test_summaries_are_known_by_their_values(read, table, block, labelled):
    summaries = table.iloc[:, 1:].agg(BLOCKS[block]).round(3)
    if labelled:
        summaries["g"] = [f"合計{k}" for k in range(len(summaries))]
    found = read(table, summaries)
    pd.testing.assert_frame_equal(found, read(table))
    assert any("under the table" in note for note in ca.glm("y ~ x", found).summary().notes)


def test_with_a_gap_a_title_mixed_statistics_and_a_footnote(read, table):
    totals = rows(y=[round(table.y.mean(), 2)], a=table.a.sum(), gappy=table.gappy.count())
    found = read(table, rows(g=[None, "Key figures"]), totals, rows(g=["Source: the registry"]))
    pd.testing.assert_frame_equal(found, read(table))


def test_what_is_not_certain_is_asked(read, table):
    sums = table.iloc[:, 1:].agg(["sum"])
    by_arm = table.groupby("a", as_index=False)[["y", "x"]].mean()
    for foot in [
        [sums.assign(age=7)],  # one formula is out of date
        [sums.assign(g="Gesamt", y=1.5, x=2.5, a=3, age=7)],  # all are
        [rows(g=["Mediana"], a=table.a.median(), age=table.age.median())],
        [rows(g=[None]), by_arm],
    ]:
        with pytest.raises(ca.InputError, match=r"at the end of the table.*--rows 160"):
            read(table, *foot)
        assert len(read(table, *foot, rows=160)) == 160


def test_subtotals_are_refused(read, table):
    numbers = table[["y", "a", "x"]]
    parts = [numbers[:80], numbers[:80].agg(["sum"]), numbers[80:], numbers[80:].agg(["sum"]), numbers.agg(["sum"])]
    with pytest.raises(ca.InputError, match="subtotals"):
        read(*parts)


def test_observations_are_kept(tmp_path):
    """Small, sorted, discrete and repeated data, whose last rows often equal some statistic of the others."""
    rng = np.random.default_rng(1)
    for _ in range(150):
        n = int(rng.choice([4, 12, 30, 200]))
        person = np.arange(n) // rng.integers(1, 5)
        columns = {
            "row": np.arange(n),
            "id": person,
            "age": rng.integers(20, 90, n)[person],
            "x": rng.normal(size=n).round(rng.integers(0, 4)),
            "rare": (rng.random(n) < 0.05).astype(int),
            "count": rng.poisson(3, n),
            "group": np.sort(rng.choice(list("abcde"), n)),
        }
        frame = pd.DataFrame(columns)[rng.choice(list(columns), rng.integers(2, 6), replace=False)]
        frame.sort_values(frame.columns[0]).to_csv(tmp_path / "data.csv", index=False)
        assert len(ca.read(tmp_path / "data.csv")) == n
