"""A frame that pandas or pyreadstat wrote gives the frame's fit. tests/live has the files that R writes."""

import pyreadstat
import pytest

import covadjust as ca
from random_frames import assert_same_fit, random_frame


def plain(frame):
    """For formats that have neither factors nor logicals."""
    return frame.astype({"site": object, "flag": int}).fillna({"site": "", "word": ""})


def with_labels(frame, path):
    codes = frame.site.cat.codes.where(frame.site.notna())
    labels = {"site": dict(enumerate(frame.site.cat.categories))}
    pyreadstat.write_sav(plain(frame).assign(site=codes), str(path), variable_value_labels=labels)


WRITERS = {
    "plain.csv": lambda frame, path: frame.to_csv(path),
    "quoted.csv": lambda frame, path: frame.to_csv(path, index=False, quoting=1, encoding="utf-8-sig", na_rep="NA"),
    "german.csv": lambda frame, path: frame.to_csv(
        path, index=False, sep=";", decimal=",", encoding="cp1252", date_format="%d.%m.%Y", lineterminator="\r\n"
    ),
    "unicode.txt": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "book.xlsx": lambda frame, path: frame.to_excel(path, startrow=2, startcol=1),
    "factors.parquet": lambda frame, path: frame.to_parquet(path),
    "factors-old.dta": lambda frame, path: frame.to_stata(path, write_index=False, version=114),
    "factors.dta": lambda frame, path: frame.to_stata(path, version=118, convert_dates={"when": "td"}),
    "factors.sav": with_labels,
    "plain.xpt": lambda frame, path: pyreadstat.write_xport(plain(frame), str(path)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_gives_the_fit_of_its_frame(name, tmp_path):
    for seed in range(8):
        frame = random_frame(seed)
        WRITERS[name](frame, tmp_path / name)
        assert_same_fit(frame, tmp_path / name, keeps_order=name.startswith("factors"))


def test_what_was_read_can_be_edited(tmp_path):
    for name, write in WRITERS.items():
        write(random_frame(1), tmp_path / name)
        frame = ca.read(tmp_path / name)
        frame.loc[0, ["x", "tiny", "count"]] = 7
        assert frame.loc[0, "tiny"] == 7
