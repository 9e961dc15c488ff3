import re
import shutil
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import covadjust as ca

FILES = Path(__file__).parents[2] / "stored/files"
FORMULA = "x ~ event + a + gappy + g + site"


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "data.XLSX")
        return tmp_path / "data.XLSX"

    return save


@pytest.mark.parametrize("suffix", ["rds", "RData", "dta", "sav", "xpt", "sas7bdat"])
def test_files_that_r_wrote_give_the_same_model(suffix, mixed):
    expected = mixed.head(60) if suffix not in ("xpt", "sas7bdat") else mixed.head(60).astype({"site": str})
    found = ca.glm(FORMULA, ca.read(FILES / f"mixed.{suffix}")).params
    pd.testing.assert_series_equal(found, ca.glm(FORMULA, expected).params)


def test_r_keeps_ordered_factors_missing_values_matrices_and_large_integers():
    odd = ca.read(FILES / "two.RData", sheet="odd")
    assert (odd.grade.cat.ordered, odd.grade.cat.categories.tolist()) == (True, ["low", "high"])
    assert odd.drop(columns="scaled").iloc[1].isna().all()
    assert odd.iloc[0].tolist() == ["low", True, 1, "Zürich", -1, 1]
    assert odd.iloc[2].tolist() == ["high", False, 3, "None", 1, 2**40]


def test_parquet_means_what_its_frame_did(mixed, tmp_path):
    formula, path = f"{FORMULA} + grade + flag", tmp_path / "data.parquet"
    mixed.set_index("a").to_parquet(path)
    pd.testing.assert_series_equal(ca.glm(formula, ca.read(path)).params, ca.glm(formula, mixed).params)
    frame = pl.from_pandas(mixed.astype({"site": str, "grade": str}))
    frame = frame.cast({"site": pl.Enum(["west", "south", "east", "north"]), "grade": pl.Categorical})
    frame.write_parquet(path)
    pd.testing.assert_series_equal(ca.glm(formula, ca.read(path)).params, ca.glm(formula, frame).params)


def test_a_workbook_as_people_keep_it(workbook):
    rows = [["Trial 7"], [], [None, "y", " dose", "arm", "smoker"], [None, 1, 1.234, "None ", True], []]
    rows += [[None, 0, "2.5", "Drug", False], [None, "1", "NA", "Drug", None]]
    found = ca.read(workbook(notes=[["Read me"], ["y", "the outcome"], ["arm", "as given"]], data=rows))
    assert (list(found), found.pop("arm").tolist()) == (["y", "dose", "arm", "smoker"], ["None", "Drug", "Drug"])
    np.testing.assert_array_equal(found.astype(float).T, [[1, 0, 1], [1.234, 2.5, np.nan], [1, 0, np.nan]])


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_other_workbook_formats(suffix):
    found = ca.read(FILES / f"trial.{suffix}")
    assert found.pop("arm").tolist() == ["None", "Drug", "Drug"]
    np.testing.assert_array_equal(found[["dose", "died"]].astype(float).T, [[1.5, 2.25, np.nan], [1, 0, 1]])


def test_a_merged_cell_fills_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["site", "x"], ["west", 1], [None, 2], [None, 3]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "data.xlsx")
    assert ca.read(tmp_path / "data.xlsx").site.fillna("").tolist() == ["west", "west", ""]


def test_a_workbook_is_not_guessed_at(workbook):
    path = workbook(first=[["y", "x"], [1, 2]], second=[["y", "x"], [3, 4]])
    with pytest.raises(ca.InputError, match="sheets 'first', 'second'"):
        ca.read(path)
    assert ca.read(path, sheet="second").x.tolist() == [4]
    assert ca.read(workbook(data=[["y", "x"], [1, 1.234], [0, 1.5], [0, "2,5"]])).x.tolist() == [1.234, 1.5, 2.5]
    with pytest.raises(ca.InputError, match=r"'20.528' may be a decimal or thousands"):
        ca.read(workbook(data=[["y", "x"], [1, 1.5], [0, "20.528"]]))


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_not_chosen_over_a_visible_one(workbook, state):
    path = workbook(old=[["y", "x"], [1, 2], [3, 4]], current=[["y", "x"], ["yes", "a"], ["no", "b"]])
    book = openpyxl.load_workbook(path)
    book["old"].sheet_state, book.active = state, 1
    book.save(path)
    assert ca.read(path).x.tolist() == ["a", "b"]
    assert ca.read(path, sheet="old").x.tolist() == [2, 4]


def test_a_formula_with_no_saved_value_is_not_taken_for_missing(workbook):
    rows = [["who", "y", "x"], ["a", 1, 5], ["b", 2, "=B3*2"], ["c", 4, 6], ["Total", "=SUM(B2:B4)", "=SUM(C2:C4)"]]
    path = workbook(data=rows)
    with pytest.raises(ca.InputError, match="Cell C3, in column 'x', is a formula with no saved value"):
        ca.read(path)
    assert ca.read(path, check="y").y.tolist() == [1, 2, 4]


@pytest.mark.parametrize(("value", "right"), [(b"4", 4), (b"0", None)])
def test_a_saved_value_is_used_unless_it_is_a_stand_in(workbook, value, right):
    """XlsxWriter saves 0 for a formula."""
    path = workbook(data=[["y", "x"], [1, 5], [2, "=A3*2"]])
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>%s</v>" % value, xml))
    if right is None:
        with pytest.raises(ca.InputError, match="no saved value"):
            ca.read(path)
    else:
        assert ca.read(path).x.tolist() == [5, right]


def test_parquet_keeps_every_categorical_and_every_digit(tmp_path):
    levels = {"int": [3, 1, None], "float": [0.5, 2.0, None], "bool": [True, False, True], "text": ["NA", " a", None]}
    frame = pd.DataFrame({name: pd.Categorical(values, ordered=name == "int") for name, values in levels.items()})
    frame["words"] = levels["text"]
    frame.to_parquet(tmp_path / "data.parquet")
    pd.testing.assert_frame_equal(ca.read(tmp_path / "data.parquet"), frame)
    pl.DataFrame({"id": [2**60 + 1, None]}).write_parquet(tmp_path / "data.parquet")
    assert int(ca.read(tmp_path / "data.parquet").id[0]) == 2**60 + 1


@pytest.mark.parametrize("version", [114, 118])
def test_windows_bytes_in_a_stata_file(tmp_path, version):
    frame = pd.DataFrame({"town": ["ZQrich", "Bern"], "dose": pd.Categorical(["5 Yg", "none"])})
    path = tmp_path / "data.dta"
    frame.to_stata(path, write_index=False, version=version, variable_labels={"town": "ZQrich"})
    path.write_bytes(path.read_bytes().replace(b"ZQrich", b"Z\xfcrich").replace(b"5 Yg", b"5 \xb5g"))
    assert ca.read(path).to_dict("list") == {"town": ["Zürich", "Bern"], "dose": ["5 µg", "none"]}


def test_labels_on_some_codes_must_be_settled():
    path = FILES / "survey.sav"
    with pytest.raises(ca.InputError, match=r"'999 = Unknown'.*--missing 'age=999'"):
        ca.read(path)
    for marks in (999, ["unknown"]):
        survey = ca.read(path, missing={"age": marks})
        assert (survey.age.max(), survey.age.isna().sum(), survey.income.isna().sum()) == (80, 1, 1)
    assert (survey.smoker.cat.categories.tolist(), survey.smoker.cat.ordered) == (["Yes", "No"], False)
    assert ca.read(path, codes=["age", "smoker"])[["age", "smoker"]].max().tolist() == [999, 2]
    assert ca.read(path, text="age").age.cat.categories[[0, -1]].tolist() == ["22", "Unknown"]


def test_sas_labels_come_from_the_catalog_beside_the_file(tmp_path, monkeypatch):
    """No free program writes catalogs, so the library's answers are given here."""
    frame = pd.DataFrame({"sex": [2.0, 1.0]})
    meta = SimpleNamespace(value_labels={}, variable_to_label={"sex": "S"}, original_variable_types={})
    meta.readstat_variable_types = {"sex": "double"}
    meta.column_names_to_labels = {}
    monkeypatch.setattr("pyreadstat.read_sas7bdat", lambda path, **options: (frame, meta))
    monkeypatch.setattr(
        "pyreadstat.read_sas7bcat", lambda path: (0, SimpleNamespace(value_labels={"S": {1: "m", 2: "f"}}))
    )
    path = shutil.copy(FILES / "mixed.sas7bdat", tmp_path)
    assert ca.read(path).sex.tolist() == [2, 1]
    (tmp_path / "formats.sas7bcat").touch()
    assert ca.read(path).sex.cat.categories.tolist() == ["m", "f"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("two.RData", {}, "data frames 'd', 'odd'"),
        ("two.RData", {"sheet": "od"}, "Did you mean 'odd'"),
        ("vector.rds", {}, "no data frame"),
        ("mixed.dta", {"sep": ";"}, "sep does not apply"),
        ("mixed.dta", {"missing": {"gapy": 9}}, "Did you mean 'gappy'"),
        ("mixed.sav", {"encoding": "klingon"}, "no encoding"),
    ],
)
def test_what_cannot_be_read_is_named(name, options, message):
    with pytest.raises(ca.InputError, match=message):
        ca.read(FILES / name, **options)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".rds", ".dta", ".sav", ".sas7bdat"])
def test_a_file_that_is_not_what_its_suffix_says(suffix, tmp_path):
    (path := tmp_path / f"data{suffix}").write_text("y,x\n1,2\n")
    with pytest.raises(ca.InputError, match=f"cannot be read as a {suffix} file"):
        ca.read(path)


@pytest.mark.parametrize(("module", "suffix"), [("python_calamine", "xls"), ("pyreadstat", "dta")])
def test_a_missing_extra_is_named(module, suffix, tmp_path, monkeypatch, cli):
    monkeypatch.setitem(sys.modules, module, None)
    (path := tmp_path / f"data.{suffix}").touch()
    status, _, err = cli("fit", path, "y ~ x")
    assert (status, 'pip install ".[files]"' in err, "Traceback" in err) == (2, True, False)
