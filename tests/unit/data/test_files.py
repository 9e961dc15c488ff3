import re

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.data.shipped import FIXTURES

CLEAN = "y,dose,arm,smoker\n1,1.5,Drug,TRUE\n0,0.25,None,FALSE\n1,NA,Drug,TRUE\n0,-1200.75,placebo,FALSE\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def run(content, saved_as="utf-8", **options):
        (tmp_path / "data.csv").write_bytes(content.encode(saved_as))
        return ca.read(tmp_path / "data.csv", **options)

    return run


@pytest.mark.parametrize(
    "text",
    [
        SEMICOLONS,
        SEMICOLONS.replace("-1200,75", "-1.200,75"),
        "Trial 7, final;;;\n;;;\n" + SEMICOLONS + ";;;\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("NA", "n/a").replace("TRUE", "true"),
        CLEAN.replace("-1200.75", '"-1,200.75"'),
        "\ufeff" + CLEAN,
        "Export of 2020-01-01\n\n" + CLEAN,
        CLEAN + "\nSource: the registry\n",
        CLEAN + "Source: the registry, 2020\n",
        "Site:,North,Checked,yes\n" + CLEAN,
        "Site,North,Checked by,Ann\n\n" + CLEAN,
        "Exported:,2020,rows:,4\n\n" + CLEAN,
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + SEMICOLONS,
        "\n".join(f'"{k or ""}",{line}' for k, line in enumerate(CLEAN.splitlines())),
        "\n".join(f'"{k}",' * bool(k) + line for k, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(read, text):
    found, clean = read(text), read(CLEAN)
    pd.testing.assert_frame_equal(found.astype(clean.dtypes), clean)
    assert found.dose.dtype == float
    assert clean.arm.tolist() == ["Drug", "None", "Drug", "placebo"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("y,x\n", "no rows"),
        ("1,2\n3,4\n", "numbers where the header"),
        ("y,x,x\n1,2,3\n", "'x' twice"),
        ("y;x\n1;1,234\n0;2,500\n", "decimal or thousands"),
        ("y;x\n1;1.234\n0;2.500\n", "decimal or thousands"),
        (CLEAN.replace("0.25", "about 3"), "'dose' holds numbers, but also 'about 3'"),
        (CLEAN.replace("NA,Drug", "NA,drug"), "both 'Drug' and 'drug'"),
        (CLEAN + "1,2,Drug,TRUE,7,8\n", "does not fit its header"),
        ("arm,x\na,1\nb,2\nTotal,3\n", "totals"),
        ("arm,note,x\na,b,1\nb,b,2\nTotal,,3\n", "totals"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(ca.InputError, match=message):
        read(text)


def test_options_settle_what_is_ambiguous(read):
    assert read("y;x\n1;1,234\n", decimal=",").x.tolist() == [1.234]
    assert read("y;x\n1;1,234\n", decimal=".").x.tolist() == [1234]
    assert read("gene,site\nAa,01\naa,02\n", text=["gene", "site"]).site.tolist() == ["01", "02"]
    assert read("Y,junk\n1,a\n2,A\n", check=["y"]).y.tolist() == [1, 2]
    assert read("grade,x\ngood,1\naverage,2\n", text="grade").x.tolist() == [1, 2]
    assert read("y,x\nYes,1\nNO,2\nyes,3\n").y.tolist() == ["yes", "no", "yes"]
    assert list(read("y,ő\n1,2\n", "cp1250", encoding="cp1250")) == ["y", "ő"]
    assert read("1,2\n3,4\n", header=1).to_dict("list") == {"1": [3], "2": [4]}
    assert read("a,b\nc,d\ne,f\n1,2\n", header=3).to_dict("list") == {"e": [1], "f": [2]}
    assert read("y,x\n1,2\n3,4\nand,then,more\n", rows=2).y.tolist() == [1, 3]
    assert read("y,x,z\n1,2,3\n4,5\n6,7,8\n", fill=True).z.isna().tolist() == [False, True, False]
    assert read("y,x,x\n1,2,3\n", check="y").columns.tolist() == ["y", "x", "x.1"]


@pytest.mark.parametrize(("encoding", "named"), [("cp1252", "Windows-1252"), ("utf-16", "UTF-16"), ("utf-8-sig", "")])
def test_what_excel_saves_needs_no_option_and_the_summary_says_what_was_taken(read, mixed, encoding, named):
    lines = pd.concat([mixed[["y", "a", "x"]].assign(town="Bern")] * 100).to_csv(index=False)
    data = read(f"{lines}1,0,2,Zürich\n2,1,3,Café", encoding)  # far down, and as the very last byte
    assert data.town.unique().tolist() == ["Bern", "Zürich", "Café"]
    fit = ca.glm("y ~ a + x", data[data.x > 0])
    for result in (fit, ca.standardize(fit, "a"), ca.ipw(data, "y", "a", ["x"])):
        notes = [note for note in result.summary().notes if "encoding" in note]
        assert notes == ([f"The file's encoding was taken to be {named}."] if named else [])


def test_plain_ascii_is_not_said_to_be_in_another_encoding():
    assert ca.read(FIXTURES / "data/cabg.csv").attrs == {}


@pytest.mark.parametrize(("encoding", "decimal"), [("utf-8", "."), ("utf-8-sig", "."), ("cp1252", ",")])
def test_a_file_that_is_split_in_several_blocks(read, encoding, decimal):
    rng = np.random.default_rng(1)
    towns = rng.choice(["Zürich", "Bern; Ost", "two\nlines"], 80_000)
    frame = pd.DataFrame({"größe": rng.normal(size=len(towns)), "town": towns, "id": np.arange(len(towns))})
    frame.loc[70_000, "größe"] = np.nan
    table = frame.to_csv(index=False, sep=";", decimal=decimal)
    data = read(f"Übersicht\n\n{table}\nQuelle: Zürich\n", encoding)
    pd.testing.assert_frame_equal(data, frame, check_exact=True)


def test_numbers_are_read_to_the_last_digit(read):
    rng = np.random.default_rng(1)
    x = rng.normal(size=2000) * 10.0 ** rng.integers(-30, 15, 2000)
    text = "y;x\n" + "".join(f"1;{value!r}\n" for value in x.tolist())
    for saved in (text, text.replace(".", ","), text + "1;n/a\n"):
        np.testing.assert_array_equal(read(saved).x[:2000], x)
    for first in (2**53 + 1, 2**64 - 2, 10**25):
        found = read(f"id,x\n{first},1\n,2\n{first + 1},3\n").id
        assert [str(value) for value in found.dropna()] == [str(first), str(first + 1)]


@pytest.mark.parametrize("separator", "\t;|")
def test_a_point_before_three_digits_needs_evidence(read, separator):
    text = "y,cost\n1,20.528\n0,950\n".replace(",", separator)
    with pytest.raises(ca.InputError, match=r"'cost', '20.528' may be a decimal or thousands"):
        read(text)
    assert read(text, decimal=".").cost[0] == read(f"{text}0.5{separator}1\n").cost[0] == 20.528
    assert read(text, decimal=",").cost[0] == read(f"{text}0,5{separator}1\n").cost[0] == 20528


def with_notes(notes):
    return "y,note,x\n" + "".join(f"{row},{notes.get(row, 'ok')},{row * row}\n" for row in range(8))


@pytest.mark.parametrize(
    "notes", [{1: '"', 6: '"'}, {2: '"'}, {1: '"tall', 5: '6"'}, {1: '"open', 4: '"a, b"'}, {7: '"open'}]
)
def test_stray_quotes_swallow_nothing(read, notes):
    text = with_notes(notes)
    note_last = "".join(re.sub(r"(\w+),(.*),(\w+)", r"\1,\3,\2", line) for line in text.splitlines(keepends=True))
    assert read(text, check=["y", "x"]).x.tolist() == [row * row for row in range(8)]
    assert read(note_last, check=["y", "x"]).x.tolist() == [row * row for row in range(8)]
    with pytest.raises(ca.InputError, match=f"line {min(notes) + 2}, a quote opens in column 'note'"):
        read(text)


def test_proper_quotes_keep_their_meaning(read):
    found = read(with_notes({1: '"one,\ntwo, three, four"', 2: '5" tall', 3: '"say ""hi"""', 4: ' "a, b"'}))
    assert found.note[1:5].tolist() == ["one,\ntwo, three, four", '5" tall', 'say "hi"', "a, b"]
    assert found.y.tolist() == list(range(8))


def test_a_short_row_is_filled_only_if_nothing_can_have_shifted(read):
    assert read("y,x,note\n1,2,ok\n3,4\n5,6,late\n7,8,ok\n").x.tolist() == [2, 4, 6, 8]
    for text in ("y,x,z\n1,2,3\n4,5\n6,7,8\n", "y,x,note\n1,2,ok\n3,late\n5,6,ok\n", "y,x,z\n1,2,3\n4,5"):
        with pytest.raises(ca.InputError, match="Line 3 does not fit its header: it has 2 cells for 3"):
            read(text)


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("%Y-%m-%d", {}),
        ("%d.%m.%Y", {}),
        ("%d%b%Y", {}),
        ("%m/%d/%Y", {"dates": "mdy"}),
        ("%d/%m/%Y", {"dates": "dmy"}),
    ],
)
def test_dates_as_people_write_them(read, form, options):
    dates = pd.Series(pd.to_datetime(["2020-02-01", None, "1999-12-03"]))
    text = pd.DataFrame({"y": [1, 2, 3], "when": dates.dt.strftime(form).fillna("n/a")}).to_csv(index=False)
    assert read(text, **options).when.tolist() == dates.tolist()


def test_dates_in_doubt_matter_only_if_they_are_used(read):
    assert read("y,when\n1,01/02/2020\n2,13/02/2020\n").when.dt.month.tolist() == [2, 2]
    for cells, cause in [
        (("01/02/2020", "03/04/2020", "03/04/2020"), "day or the month first"),
        (("2020-01-02", "20210-03-04", "2020-05-06"), "holds dates, but also '20210-03-04'"),
    ]:
        text = "y,when\n1,{}\n2,{}\n3,{}\n".format(*cells)
        assert tuple(read(text).when) == cells
        with pytest.raises(ca.InputError, match=cause):
            read(text, check=["y", "when"])
