"""Files that R writes today give R's columns."""

from pathlib import Path

import pandas as pd
import pytest

import covadjust as ca
from random_frames import assert_same_fit, random_frame

SCRIPT = Path(__file__).with_name("files.R")


@pytest.mark.parametrize("seed", range(8))
def test_a_file_gives_the_fit_of_its_frame(r, seed, tmp_path):
    frame = random_frame(seed)
    r.call([SCRIPT], "write_every_format", {"data": frame, "folder": str(tmp_path)})
    paths = sorted(tmp_path.iterdir())
    assert len(paths) == 15
    for path in paths:
        assert_same_fit(frame, path, keeps_order=path.name.startswith("factors"))


@pytest.mark.parametrize("options", [{}, {"ascii": True}, {"version": 2}])
def test_each_column_is_the_one_that_lm_sees(r, options, tmp_path):
    path = tmp_path / "awkward.RData"
    fits = r.call([SCRIPT], "write_awkward_workspace", {"path": str(path), **options}).decoded
    data = ca.read(path)
    for name, right in fits.items():
        found = ca.glm(f"y ~ {name}", data).params
        pd.testing.assert_series_equal(found, right, check_names=False, check_index_type=False, rtol=1e-7, obj=name)
    with pytest.raises(ca.InputError, match="'items' holds a list"):
        ca.read(path, check=["y", "items"])


def test_a_factors_own_contrasts_go_back_to_r_and_go_when_a_level_does(r, tmp_path):
    r.call([SCRIPT], "write_awkward_workspace", {"path": str(tmp_path / "awkward.RData")})
    data = ca.read(tmp_path / "awkward.RData")
    ca.cross_validate(ca.glm("y ~ sums + own", data[data.y > -1]), session=r).assert_ok()
    with pytest.warns(ca.CovadjustWarning, match="own contrasts are dropped"):
        assert ca.glm("y ~ sums", data[data.sums != "c"]).params.index[1] == "sumsb"
