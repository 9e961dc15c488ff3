"""What is taken from a Python script or notebook as it runs."""

import json
import pickle
import subprocess
import sys

import pytest

import covadjust as ca
from covadjust.ports.capture.python_run import MOST_KEPT, started
from port_pairs import copy_pairs

START = "import pandas as pd, statsmodels.formula.api as smf\nd = pd.read_csv('d.csv')\n"


@pytest.fixture
def run(tmp_path):
    copy_pairs(tmp_path)

    def captured(name, text, timeout=300):
        (tmp_path / name).write_text(text)
        with started(tmp_path / name, None, timeout) as wait:
            return wait()

    return captured


def notebook(*cells):
    listed = [{"cell_type": "code", "source": cell} if isinstance(cell, str) else cell for cell in cells]
    return json.dumps({"cells": listed, "metadata": {"kernelspec": {"language": "python"}}})


def places(variables):
    return [capture.place for capture in variables.captured("result")]


def test_a_notebook_runs_with_its_magics_and_tags(run):
    cells = [
        {"cell_type": "markdown", "source": "# Title"},
        f"%matplotlib inline\n{START}",
        "%%time\nx = 1",
        {"cell_type": "code", "source": "1 / 0", "metadata": {"tags": ["raises-exception"]}},
        {"cell_type": "code", "source": "1 / 0", "metadata": {"tags": ["skip-execution"]}},
        "\nsmf.ols('sbp ~ trt', d).fit().params",
    ]
    variables = run("a.ipynb", notebook(*cells))
    assert (variables.stopped, variables["x"], places(variables)) == ("", 1, ["cell 6, line 2"])
    assert len(variables.captured("printed")[-1].values[0]) == 2


def test_quarto_chunks_run_by_their_options(run):
    chunks = [START, "#| eval: false\n1 / 0\n", "#| error: true\n1 / 0\n", "fit = smf.ols('sbp ~ trt', d).fit()\n"]
    variables = run("a.qmd", "".join(f"Text.\n```{{python}}\n{chunk}```\n" for chunk in chunks))
    assert (variables.stopped, places(variables)) == ("", ["chunk 4, line 18"])


def test_a_damaged_notebook_is_refused(run):
    with pytest.raises(ca.InputError, match=r"a\.ipynb is damaged"):
        run("a.ipynb", notebook("x = 1")[:-9])


def test_a_stop_names_its_place_and_keeps_what_ran(run):
    variables = run("a.ipynb", notebook("x = 1", "import no_such_module"))
    assert variables["x"] == 1
    assert variables.stopped.startswith("cell 2, line 1: the Python module no_such_module is missing. Install it")


def test_a_script_that_never_ends_is_stopped(run):
    assert "Raise --timeout" in run("a.py", "while True: pass", timeout=0.5).stopped


def test_a_loop_of_fits_is_one_place_of_bounded_size(run):
    loop = "from scipy import stats\nfor k in range(10_000):\n    stats.binomtest(k % 3, 2)"
    (capture,) = run("a.py", loop).captured("result")
    assert (capture.count, len(capture.values), capture.place) == (10_000, MOST_KEPT, "line 3")


def test_a_fit_that_forgets_its_data_is_captured_once(run):
    code = "from sklearn.linear_model import LinearRegression\nfit = LinearRegression().fit(d[['age']], d.trt)"
    assert places(run("a.py", START + code)) == ["line 4"]


def test_fits_share_their_data_until_it_changes(run):
    fit = "smf.ols('sbp ~ trt', d).fit()\n"
    captures = run("a.py", f"{START}{fit}{fit}d.loc[0, 'age'] = 200\n{fit}").captured("result")
    first, second, third = (capture.values[0].frames[0] for capture in captures)
    assert (first is second, first.age[0], third.age[0]) == (True, 58, 200)


def test_the_scripts_objects_stay_as_they_are(run, tmp_path):
    script = START + (
        "import pickle, polars as pl\n"
        "from sklearn.linear_model import LogisticRegression\n"
        "table = pl.from_pandas(d[['trt', 'age', 'dead']])\n"
        "model = LogisticRegression().fit(table.drop('dead'), table['dead'])\n"
        "fit = smf.logit('dead ~ age', d).fit(disp=0)\n"
        "members = sorted(vars(fit._results)), sorted(fit._results._cache)\n"
        "open('saved', 'wb').write(pickle.dumps((pickle.dumps(model), members)))\n"
    )
    variables = run("a.py", script)
    watched = pickle.loads((tmp_path / "saved").read_bytes())
    subprocess.run([sys.executable, "a.py"], cwd=tmp_path, check=True)
    assert (variables.stopped, len(places(variables))) == ("", 2)
    assert watched == pickle.loads((tmp_path / "saved").read_bytes())
