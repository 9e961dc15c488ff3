"""The commands, file reading and the harness: what a user waits for, with Python's start and its imports."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from timing import cpu_time, once, row, seconds  # isort: skip

import pandas as pd

import covadjust as ca
from covadjust.rbridge.session import RSession
from inputs import cohort
from tasks import Task, in_r

ROOT = Path(__file__).parents[1]
FOLDER = tempfile.TemporaryDirectory()
RSCRIPT = Path(os.environ["COVADJUST_R_ENV"], "bin/Rscript") if "COVADJUST_R_ENV" in os.environ else "Rscript"
COMMAND = (sys.executable, "-m", "covadjust")
LAST = []  # the arguments of the last command
R_START = "a <- commandArgs(TRUE); d <- read.csv(a[1]); f <- as.formula(a[2]); "


def run(*arguments, cwd=ROOT, **environment):
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": FOLDER.name}  # an install has its bytecode
    options = {"cwd": cwd, "env": os.environ | environment, "capture_output": True, "text": True, "check": True}
    return subprocess.run(arguments, **options).stdout


def _saved(given):
    given.data.to_csv(path := Path(FOLDER.name, "data.csv"), index=False)
    return str(path), given


def _estimate(line, *arguments):
    LAST[:] = arguments
    (found,) = (
        text for text in run(*COMMAND, *arguments, "--format", "csv").splitlines() if text.startswith(f"{line},")
    )
    return float(found.split(",")[1])


def _rscript(code):
    return {
        "Rscript": lambda given: cpu_time(
            lambda: float(run(RSCRIPT, "-e", R_START + code, _saved_path(), given.formula()))
        )
    }


def _saved_path():
    return Path(FOLDER.name, "data.csv")


def _fit(*options):
    return lambda saved: _estimate("a", "fit", saved[0], saved[1].formula(), *options)


def _effect(*options):
    roles = ("--outcome", "y", "--exposure", "a", *options, "--covariates")
    return lambda saved: _estimate("RD", "effect", saved[0], *roles, *saved[1].covariates)


def _command_memory(work):
    """The peak of the whole process."""
    work()
    watch = "import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]); "
    watch += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    return 1024 * int(run(sys.executable, "-c", watch, *COMMAND, *LAST))


def sizes():
    glm = "m <- glm(f, binomial, d); limits <- suppressMessages(confint(m)); cat(coef(m)[2])"
    marginal = "cat(marginaleffects::avg_comparisons(glm(f, binomial, d), variables = 'a')$estimate)"
    readers = {"read_csv": lambda _: cpu_time(lambda: len(pd.read_csv(_saved_path())))}
    readers["read.csv"] = lambda _: in_r("read_table", path=str(_saved_path()))
    for task in (
        Task("`covadjust fit`, logistic glm", _fit("--family", "binomial"), _rscript(glm), _saved),
        Task(
            "`covadjust fit`, Firth", _fit("--model", "firth"), _rscript("cat(coef(logistf::logistf(f, d))[2])"), _saved
        ),
        Task("`covadjust effect`, standardised", _effect("--model", "glm"), _rscript(marginal), _saved),
        Task("`read`, CSV", lambda saved: len(ca.read(saved[0])), readers, _saved),
        Task("`characteristics`", lambda d: ca.characteristics(d.data, "a", d.covariates, "y").tidy()),
        Task("`compare`, two tables", lambda data: ca.compare(data, data).ok, {}, lambda given: given.data),
    ):
        replace(task, memory=_command_memory if "covadjust" in task.name else None).by_size()


def _wall(function, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def first_uses():
    """The whole process, with an empty cache."""
    start = "import covadjust as ca; model = 'Postoperative.stroke ~ .', ca.load_cabg(); "
    commands = {
        "`glm`": (sys.executable, "-c", start + "ca.glm(*model, 'binomial').bse"),
        "`firth` with p and limits": (sys.executable, "-c", start + "ca.firth(*model).tidy()"),
        "`covadjust compile`": (*COMMAND, "compile"),
    }
    run(*commands["`firth` with p and limits"])  # writes Python's bytecode
    row("first use", "CPU time", header=True)
    for name, command in commands.items():
        with tempfile.TemporaryDirectory() as cache:
            row(name, seconds(once(lambda command=command, cache=cache: run(*command, NUMBA_CACHE_DIR=cache))[0]))


def waiting():
    """Wall time, for what has no peer."""
    fit = (*COMMAND, "fit", "fixtures/data/cabg.csv", "Postoperative.stroke ~ .", "--model", "firth")
    effect = (
        *COMMAND,
        "effect",
        "fixtures/data/nhefs.csv",
        "--outcome",
        "death",
        "--exposure",
        "qsmk",
        "--covariates",
        "age",
    )
    example = ROOT / "examples/port"
    folder = Path(FOLDER.name)
    million = cohort(10**6, 5).data
    run(*fit)
    row("wait", "wall time", header=True)
    row("`import covadjust`", seconds(_wall(lambda: run(sys.executable, "-c", "import covadjust"))))
    commands = {
        "`covadjust effect --report`": (*effect, "--report", folder / "report.html"),
        "`covadjust demo`": (*COMMAND, "demo"),
        "`covadjust validate`": (*COMMAND, "validate"),
        "`covadjust doctor`": (*COMMAND, "doctor"),
    }
    for name, command in commands.items():
        row(name, seconds(_wall(lambda command=command: run(*command), 2)))
    for name in ("analysis.R", "cohort.csv"):
        (folder / name).write_bytes((example / name).read_bytes())
    row("`covadjust record`, the example", seconds(_wall(lambda: run(*COMMAND, "record", "analysis.R", cwd=folder), 1)))
    for port in ("port_covadjust.py", "port_statsmodels.py"):
        compared = _wall(lambda port=port: run(*COMMAND, "compare", "analysis.R", port, "--replay", cwd=example))
        row(
            f"what `compare --replay` adds to `{port}`",
            seconds(compared - _wall(lambda port=port: run(sys.executable, port, cwd=example))),
        )
    row("`load_nhefs` and `load_cabg`", seconds(_wall(lambda: (ca.load_nhefs(), ca.load_cabg()))))
    row("`run_r`, the example", seconds(_wall(lambda: ca.run_r(example / "analysis.R"), 1)))
    model = ca.firth("death ~ qsmk + age + sex", ca.load_nhefs())
    row("`cross_validate`, a Firth fit", seconds(_wall(lambda: ca.cross_validate(model), 1)))
    with RSession() as r:
        row("sending 1,000,000 rows of 10 columns to R", seconds(_wall(lambda: r.call([], "nrow", {"x": million}))))
