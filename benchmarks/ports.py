"""What watching a script, replaying it and fitting its models again add to the script's own CPU time. Needs R."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from covadjust.ports.capture.python_run import started
from covadjust.ports.capture.r_run import execute
from covadjust.ports.refitting.checking import check_script
from covadjust.rbridge.session import rscript

EXAMPLE = Path(__file__).parents[1] / "examples/port"
R_START = 'd <- read.csv("large.csv"); small <- d[1:500, ]\n'
PYTHON_START = (
    "import pandas as pd, statsmodels.api as sm, statsmodels.formula.api as smf\n"
    'd = pd.read_csv("large.csv"); small = d[:500]\n'
)
TERMS = " + ".join(f"x{j}" for j in range(10))
SCRIPTS = {
    ("R: 10,000 small fits in a loop", "loop.R"): R_START
    + "for (k in 1:10000) glm(y ~ x0 + x1, binomial, small[sample(500, replace = TRUE), ])",
    ("R: 20 fits of 100,000 rows", "large.R"): R_START + f"fit <- glm(y ~ {TERMS}, binomial, d)\n" * 20,
    ("Python: 2,000 small fits in a loop", "loop.py"): PYTHON_START
    + 'for k in range(2000): smf.logit("y ~ x0 + x1", small.sample(frac=1, replace=True)).fit(disp=0)',
    ("Python: 20 fits of 100,000 rows", "large.py"): PYTHON_START
    + f'fit = smf.glm("y ~ {TERMS}", d, family=sm.families.Binomial()).fit()\n' * 20,
}
FIFTY_MODELS = R_START + "".join(
    f"fit{k} <- glm(y ~ x{k % 10} * x{(k + 1) % 10} + x{k // 10}, binomial, d[1:2000, ])\n" for k in range(50)
)


def cpu(action, repeats=2):
    """The least time of this process and its children."""
    times = []
    for _ in range(repeats):
        before = sum(os.times()[:4])
        action()
        times.append(sum(os.times()[:4]) - before)
    return min(times)


def alone(script):
    program, environment = rscript() if script.suffix == ".R" else (sys.executable, None)
    subprocess.run([program, script.name], cwd=script.parent, env=environment, check=True, capture_output=True)


def watched(script):
    if script.suffix == ".R":
        assert not execute(script).variables.stopped
        return
    with started(script, None, 3600) as wait:
        assert not wait().stopped


def replayed(port):
    command = [sys.executable, "-m", "covadjust", "compare", "analysis.R", port.name, "--replay"]
    subprocess.run(command, cwd=port.parent, check=True, capture_output=True)


def row(what, script, action):
    own, total = cpu(lambda: alone(script)), cpu(lambda: action(script))
    print(f"| {what} | {own:.1f} s | {total - own:.2f} s ({total / own - 1:.0%}) |", flush=True)


def _table(folder):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(100_000, 10)).round(3)).add_prefix("x")
    data["y"] = rng.binomial(1, 1 / (1 + np.exp(-data.x0)))
    data.to_csv(folder / "large.csv", index=False)
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)

    print("| work | the script alone | added |\n| --- | --- | --- |")
    for (what, name), text in SCRIPTS.items():
        (folder / name).write_text(text + "\n")
        row(f"watching {what}", folder / name, watched)
    row("watching the example's `analysis.R`", folder / "analysis.R", watched)
    for port in ("port_covadjust.py", "port_statsmodels.py"):
        row(f"`compare --replay` of `{port}`", folder / port, replayed)
    (folder / "fifty.R").write_text(FIFTY_MODELS)
    data[:2000].to_csv(folder / "large.csv", index=False)
    row("`check` of 50 models of 2,000 rows", folder / "fifty.R", lambda script: check_script(script).assert_ok())


def watching():
    with tempfile.TemporaryDirectory() as name:
        _table(Path(name))
