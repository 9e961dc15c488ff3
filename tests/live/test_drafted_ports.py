"""`covadjust port`."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from port_pairs import compared, copy_pairs

ROOT = Path(__file__).parents[2]


@pytest.fixture
def ported(cli, tmp_path):
    for golden in copy_pairs(tmp_path).glob("*.golden.json"):
        golden.unlink()

    def run(name, text=None, *options):
        if text is not None:
            (tmp_path / name).write_text(text)
        return cli("port", tmp_path / name, "--out", tmp_path / "draft.py", *options)

    return run


def test_a_draft_passes_for_all_that_it_holds(cli, ported, tmp_path):
    status, out, _ = ported("audit.R")
    assert (status, out.partition("\n")[0]) == (0, "28 of 30 R results ported."), out
    assert "Checkpoints hold rows" in out
    assert "Not ported: mixed (line 41)" in out
    draft = (tmp_path / "draft.py").read_text()
    assert (
        '# R, line 11: small <- glm(dead ~ trt, binomial, d)\nsmall = ca.glm("dead ~ trt", d_data, "binomial")' in draft
    )
    assert "ca.anova(small, large)" in draft
    assert "#   d$old <- d$age > 65  [line 5]" in draft
    assert "MRN" not in draft
    report = compared(cli, tmp_path / "audit.R", tmp_path / "draft.py", "--replay")
    assert (report["status"], report["coverage"]["agree"]) == (0, 28), report["text"]
    assert sorted(report["checkpoints"]) == sorted(path.name for path in tmp_path.glob("*_checkpoints/*.parquet"))


def test_a_checkpoint_is_replaced_while_the_test_stays_green(cli, ported, tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    assert ported("ridge.R")[0] == 0
    listed = subprocess.run(
        ["git", "status", "--short", "-uall"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert ("draft.py" in listed.stdout, "parquet" in listed.stdout) == (True, False)
    scripts = tmp_path / "ridge.R", tmp_path / "draft.py"
    assert "still reads 1 checkpoint," in compared(cli, *scripts, "--replay")["text"]

    draft = scripts[1].read_text()
    scripts[1].write_text(draft.replace('pd.read_parquet(CHECKPOINTS / "d_data.parquet")', 'pd.read_csv("d.csv")'))
    assert compared(cli, *scripts, "--replay")["checkpoints"] == []
    assert (
        subprocess.run([sys.executable, "-m", "pytest", "-q", "test_draft.py"], cwd=tmp_path, check=False).returncode
        == 0
    )

    status, _, err = ported("ridge.R")
    assert (status, "add --force" in err, "read_csv" in scripts[1].read_text()) == (2, True, True)
    assert (ported("ridge.R", None, "--force")[0], scripts[1].read_text()) == (0, draft)


def test_the_scripts_names_and_text_stay_text(cli, ported, tmp_path):
    script = (
        'd <- read.csv("d.csv")\n'
        'd[["a\\"); import os; (\\""]] <- d$age; note <- "one\nimport os\x0cimport os"\n'
        '`import` <- lm(sbp ~ `a"); import os; ("`, d)\n'
        "`print(1)\nimport os` <- ca <- lm(sbp ~ trt, d)\n"
    )
    assert ported("odd.R", script)[0] == 0
    tree = ast.parse((tmp_path / "draft.py").read_text())
    imported = {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    assert imported == {"pandas", "covadjust"}
    assert compared(cli, tmp_path / "odd.R", tmp_path / "draft.py", "--replay")["coverage"]["agree"] == 2


def test_a_model_too_small_to_store_is_checked_only_live(cli, ported, tmp_path):
    _, out, _ = ported("a.R", 'd <- read.csv("d.csv")\nall <- lm(sbp ~ age, d)\nfew <- lm(sbp ~ age, d[1:8, ])\n')
    assert "The golden file withholds 'few'" in out
    reports = [compared(cli, tmp_path / "a.R", tmp_path / "draft.py", *options) for options in (["--replay"], [])]
    assert [(report["status"], report["coverage"]["agree"]) for report in reports] == [(0, 1), (0, 2)]


def test_a_script_that_stops_writes_nothing(ported, tmp_path):
    status, _, err = ported("stops.R")
    assert (status, "Nothing was written" in err, (tmp_path / "draft.py").exists()) == (2, True, False)


def test_the_tutorial_goes_as_it_says(cli, tmp_path, monkeypatch):
    page = (ROOT / "docs/porting_tutorial.md").read_text("utf-8")
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "notebook")
    port = Path("stroke.py")
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "text":
            assert block in port.read_text()
        if language == "py":
            port.write_text(re.sub(r"d_data = pd.*\n", block, port.read_text()))
        if block.startswith("$ covadjust"):
            command, *shown = block.splitlines()
            _, out, err = cli(*command.split()[2:])
            assert set(shown) <= set(out.splitlines()), out + err
    assert all(words in out for words in ("244 rows and Python 233", "'age'"))
    port.write_text(port.read_text().replace("> 50", ">= 50"))
    assert cli("compare", "stroke.Rmd", port, "--replay")[0] == 0
