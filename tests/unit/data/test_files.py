import pandas as pd
import pytest

import covadjust as ca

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
    with pytest.raises(ca.InputError, match="--encoding cp1252"):
        read("y,é\n1,2\n", "cp1252")
    assert list(read("y,é\n1,2\n", "cp1252", encoding="cp1252")) == ["y", "é"]
