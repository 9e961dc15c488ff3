"""Plant faults in right ports, one at a time, and see what `compare --replay` says. Run as a script, it prints JSON.

Each mutant runs in a fork of one watched process, so the libraries are imported once. Whether a mutant is faulty is
decided without covadjust: some number that it gives must differ from the right port's.
"""

import ast
import copy
import json
import os
import random
import re
import sys
import warnings
from pathlib import Path

from covadjust.ports.capture.tracer import Tracer

WRITTEN = ["ratios.csv", "means.csv"]
COLUMNS = ["age", "bmi", "sbp", "trt", "dead", "time", "crp", "old"]
OTHER_WORD = {
    "first": ["last"], "left": ["right"], "HC1": ["HC0", "HC3", "nonrobust"], "efron": ["breslow"], "mean": ["median"],
    "std": ["var", "sem"], "site": ["sex"], "sex": ["site"], "exp": ["abs", "log1p"], "log": ["log10", "sqrt", "log1p"],
    "logit": ["probit", "ols"], "Poisson": ["Gaussian", "Binomial"], "wls": ["ols"], "pearsonr": ["spearmanr"],
    "ttest_ind": ["mannwhitneyu"], "params": ["bse", "tvalues"], "notna": ["isna"],
}  # fmt: skip
OTHER_OPERATOR = {
    ast.GtE: [ast.Gt, ast.Lt], ast.Gt: [ast.GtE, ast.LtE], ast.Eq: [ast.NotEq], ast.Sub: [ast.Add], ast.Div: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
}  # fmt: skip


def _formulas(text):
    left, right = text.split("~")
    terms = [term.strip() for term in right.split(" + ")]
    for k, term in enumerate(terms):
        others = terms[:k] + terms[k + 1 :]
        yield f"{left}~ {' + '.join(others) or 1}"
        for wrong in (
            term.replace("I(", "(").replace("**", "^"),
            re.sub(r"^I\((.*)\)$", r"\1", term),
            f"I({term} * 2)",
        ):
            yield f"{left}~ {' + '.join([*others, wrong])}"
    yield from (f"{text} + {column}" for column in ("age", "sex", "bmi", "smoke", "trt:age"))
    yield f"{text} - 1"


def _constants(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value + 1, value - 1, value * 2]
    if isinstance(value, float):
        return [value * 2]
    if "~" in value:
        return list(_formulas(value))
    return OTHER_WORD.get(value, COLUMNS[:3] if value in COLUMNS else [])


def _changes(node):
    """Other nodes that could stand in its place."""

    def changed(**fields):
        other = copy.copy(node)
        vars(other).update(fields)
        return other

    if isinstance(node, ast.Constant) and isinstance(node.value, int | float | str):
        yield from (changed(value=value) for value in _constants(node.value))
    if isinstance(node, ast.Attribute):
        yield from (changed(attr=name) for name in OTHER_WORD.get(node.attr, COLUMNS[:5] * (node.attr in COLUMNS)))
    if isinstance(node, ast.Compare):
        yield from (changed(ops=[kind()]) for kind in OTHER_OPERATOR.get(type(node.ops[0]), []))
    if isinstance(node, ast.BinOp):
        yield from (changed(op=kind()) for kind in OTHER_OPERATOR.get(type(node.op), []))
        yield changed(left=node.right, right=node.left)
    if isinstance(node, ast.Name) and node.id == "data" and isinstance(node.ctx, ast.Load):
        yield from (ast.parse(code, mode="eval").body for code in ("data.iloc[1:]", "data.dropna()", "raw"))
    if isinstance(node, ast.Call):
        yield from (changed(keywords=[k for k in node.keywords if k is not lost]) for lost in node.keywords)
        if len(node.args) > 1:
            yield changed(args=[*node.args[:-2], node.args[-1], node.args[-2]])
        if isinstance(node.func, ast.Attribute):
            yield node.func.value  # a forgotten step
        if len(node.args) == 1:
            yield node.args[0]


def mutants(source):
    tree = ast.parse(source)
    found = set()
    for parent in ast.walk(tree):
        for field, value in ast.iter_fields(parent):
            for k, node in enumerate(value if isinstance(value, list) else [value]):
                for other in _changes(node):
                    setattr(parent, field, [*value[:k], other, *value[k + 1 :]] if isinstance(value, list) else other)
                    found.add(ast.unparse(tree))
                    setattr(parent, field, value)
    return sorted(found)


def _numbers(scope, folder):
    """What the port gives: its fits, tests, effects and files."""
    import numpy as np
    import pandas as pd

    fits = [scope[name] for name in ("msm", "model", "poisson", "hazards")] + scope["linear"]
    parts = [sorted([*fit.params, *fit.bse]) for fit in fits]
    parts = parts[:4] + sorted(parts[4:]) + [sorted([*fit.params, *fit.bse]) for fit in scope["by_sex"].values()]
    parts += [scope[name][1] for name in ("welch", "association", "correlation", "ranks", "log_rank")]
    parts += [scope["welch"][0], scope["rd"], round(scope["rr"], 4), np.sort(scope["ps"])]
    parts += [np.sort(pd.read_csv(folder / name).select_dtypes("number"), axis=0) for name in WRITTEN]
    return np.concatenate([np.ravel(np.asarray(part, dtype=float)) for part in parts]).tolist()


def _run(tracer, script, scratch):
    """In a fork. Gives the port's numbers, or None if it stopped."""
    for path in (
        scratch / "events",
        scratch / "numbers",
        script.with_name("ratios.csv"),
        script.with_name("means.csv"),
    ):
        path.unlink(missing_ok=True)
    if os.fork():
        os.wait()
        return json.loads((scratch / "numbers").read_text()) if (scratch / "numbers").exists() else None
    try:
        sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
        tracer.events, tracer.script, tracer.process = (scratch / "events").open("ab"), script, os.getpid()
        stopped = tracer.run_script()
        tracer.finish(stopped)
        if not stopped:
            tracer.process = 0
            (scratch / "numbers").write_text(json.dumps(_numbers(tracer.scope, script.parent)))
    finally:
        os._exit(0)


def main(folder, wanted, seed):
    os.chdir(folder)
    scratch = folder / "scratch"
    scratch.mkdir()
    (scratch / "job").touch()
    script = folder / "mutant.py"
    tracer = Tracer(scratch / "events", script)
    tracer.install()
    tracer.process = 0  # only the forks are watched
    warnings.simplefilter("ignore")
    import numpy as np
    import statsmodels.api
    import statsmodels.formula.api  # noqa: F401

    import covadjust.ports.adapters.conversion  # noqa: F401
    from covadjust.ports.capture.python_run import collect
    from covadjust.ports.judging import judge
    from covadjust.ports.record.golden import replay
    from covadjust.ports.settings import Settings

    def verdict():
        r = replay(folder / "whole.R", folder / "whole.golden.json")
        return judge(r, collect(scratch, folder).variables, Settings())

    source = (folder / "whole.py").read_text()
    script.write_text(source)
    right = _run(tracer, script, scratch)
    outcomes = [{"change": "", "faulty": False, "status": verdict().status, "causes": []}]
    lines = set(ast.unparse(ast.parse(source)).splitlines())
    candidates = mutants(source)
    random.Random(seed).shuffle(candidates)
    for mutant in candidates:
        script.write_text(mutant)
        if (numbers := _run(tracer, script, scratch)) is None:
            continue
        faulty = len(numbers) != len(right) or not np.allclose(numbers, right, rtol=1e-4, atol=0)
        found = verdict()
        change = "\n".join(line for line in mutant.splitlines() if line not in lines)
        causes = [finding.cause or finding.verdict for finding in found.findings if finding.fails]
        outcomes.append({"change": change, "faulty": bool(faulty), "status": found.status, "causes": causes})
        if sum(outcome["faulty"] for outcome in outcomes) == wanted:
            break
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]), int(sys.argv[3]))
