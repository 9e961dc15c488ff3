"""The commands, file reading and the harness: what a user waits for, with Python's start and its imports."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from timing import cpu_time, once, ratio, row, seconds  # isort: skip

import pandas as pd

import covadjust as ca
from covadjust.rbridge.session import RSession
from inputs import cohort
from tasks import Task, in_r

ROOT = Path(__file__).parents[1]
FOLDER = tempfile.TemporaryDirectory()
RSCRIPT = Path(os.environ["COVADJUST_R_ENV"], "bin/Rscript") if "COVADJUST_R_ENV" in os.environ else "Rscript"
COMMAND = (sys.executable, "-m", "covadjust")
FLOOR = "**the floor:** importing NumPy, pandas and numba"
LAST = []  # the arguments of the last command
R_START = "a <- commandArgs(TRUE); d <- read.csv(a[1]); f <- as.formula(a[2]); "


def run(*arguments, cwd=ROOT, **environment):
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": FOLDER.name}  # an install has its bytecode
    options = {"cwd": cwd, "env": os.environ | environment, "capture_output": True, "text": True}
    finished = subprocess.run(arguments, **options)
    if not ("check" in arguments and finished.returncode == 1):  # it leaves the example's bootstrap unchecked
        finished.check_returncode()
    return finished.stdout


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


def _least_times(command, repeats, cwd=ROOT):
    """CPU and wall time, of the process and those that it starts."""
    cpu, wall = [], []
    for _ in range(repeats):
        shutil.rmtree(Path(FOLDER.name, "simulated"), ignore_errors=True)  # or a simulation would resume
        start = time.perf_counter()
        cpu.append(once(lambda: run(*command, cwd=cwd))[0])
        wall.append(time.perf_counter() - start)
    return min(cpu), min(wall)


def _importing(modules):
    """A process that does nothing else. Like a command, it does not search them for garbage."""
    return sys.executable, "-c", f"import gc; gc.disable(); import {modules}; gc.freeze()"


def _commands():
    """By name. They run in a folder with the example port, and those after `record` may use its golden file."""
    data = ROOT / "fixtures/data"
    logistic = ("fit", data / "nhefs.csv", "death ~ qsmk + age + sex")
    effect = ("effect", data / "nhefs.csv", "--outcome", "death", "--exposure", "qsmk", "--covariates", "age", "sex")
    simulate = ("simulate", "lefebvre-1", "--n", "200", "--reps", "20", "--n-boot", "0")
    return {
        "`--version`": ("--version",),
        "`fit`, logistic glm": (*logistic, "--family", "binomial"),
        "`fit`, Firth": (*logistic, "--model", "firth"),
        "`fit`, Cox": ("fit", data / "cohort.csv", "Surv(years, died) ~ treated + age"),
        "`effect`": effect,
        "`effect --method ipw`": (*effect, "--method", "ipw"),
        "`effect --report`": (*effect, "--report", "report.html"),
        "`record`": ("record", "analysis.R"),
        "`compare`": ("compare", "analysis.R", "port_covadjust.py"),
        "`compare --replay`": ("compare", "analysis.R", "port_covadjust.py", "--replay"),
        "`check`, an R script": ("check", "analysis.R"),
        "`check`, a Python script": ("check", "port_statsmodels.py"),
        "`port`": ("port", "analysis.R", "--out", "drafted.py", "--force"),
        "`simulate`, 20 replicates": (*simulate, "--n-jobs", "1", "--out", Path(FOLDER.name, "simulated")),
        "`compile`, with a full cache": ("compile", "--n-jobs", "1"),
        "`doctor`": ("doctor",),
        "`demo`": ("demo",),
        "`validate`": ("validate",),
    }


def every_command():
    """Each on the example data, under the floor that its libraries set and the scripts that some of them run."""
    folder = Path(FOLDER.name, "port")
    shutil.copytree(ROOT / "examples/port", folder, dirs_exist_ok=True)
    libraries = "numpy, pandas, numba"
    references = {
        "Rscript, doing nothing": (RSCRIPT, "-e", "0"),
        FLOOR: _importing(libraries),
        "the same with Typer, chardet and `scipy.special`": _importing(f"{libraries}, typer, chardet, scipy.special"),
        "`analysis.R` alone": (RSCRIPT, "analysis.R"),
        "`port_covadjust.py` alone": (sys.executable, "port_covadjust.py"),
    }
    times = {name: _least_times(command, 5, folder) for name, command in references.items()}
    floor, _ = times[FLOOR]
    row("process", "CPU time", "wall time", "CPU time over the floor's", header=True)
    for name, (cpu, wall) in times.items():
        row(name, seconds(cpu), seconds(wall), f"{cpu / floor:.1f}x")
    for name, arguments in _commands().items():
        repeats = 2 if arguments[0] in ("compile", "demo", "validate") else 4
        cpu, wall = _least_times((*COMMAND, *arguments), repeats, folder)
        row(name, seconds(cpu), seconds(wall), f"{cpu / floor:.1f}x")


def formats():
    """`read` beside the library's own reader, which makes none of its checks."""
    usual = cohort(19_000, 13).data
    readers = {
        "CSV": (cohort(10**6, 13).data, "csv", pd.DataFrame.to_csv, pd.read_csv),
        "Parquet": (usual, "parquet", pd.DataFrame.to_parquet, pd.read_parquet),
        "Stata": (usual, "dta", pd.DataFrame.to_stata, pd.read_stata),
        "Excel": (usual[:1900], "xlsx", pd.DataFrame.to_excel, partial(pd.read_excel, engine="calamine")),
    }
    row("`read`", "rows", "ours", "pandas", header=True)
    for name, (data, suffix, write, peer) in readers.items():
        write(data, path := Path(FOLDER.name, f"formats.{suffix}"))
        ours, theirs = (cpu_time(partial(reader, path))[0] for reader in (ca.read, peer))
        row(name, f"{len(data):,}", seconds(ours), f"{seconds(theirs)}, {ratio(theirs, ours, 2)}")


def waiting():
    """Wall time, for the functions that have no peer."""
    million = cohort(10**6, 5).data
    row("wait", "wall time", header=True)
    row("`import covadjust`", seconds(_wall(lambda: run(sys.executable, "-c", "import covadjust"))))
    row("`load_nhefs` and `load_cabg`", seconds(_wall(lambda: (ca.load_nhefs(), ca.load_cabg()))))
    row("`run_r`, the example", seconds(_wall(lambda: ca.run_r(ROOT / "examples/port/analysis.R"), 1)))
    model = ca.firth("death ~ qsmk + age + sex", ca.load_nhefs())
    row("`cross_validate`, a Firth fit", seconds(_wall(lambda: ca.cross_validate(model), 1)))
    with RSession() as r:
        row("sending 1,000,000 rows of 10 columns to R", seconds(_wall(lambda: r.call([], "nrow", {"x": million}))))
