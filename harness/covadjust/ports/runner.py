"""Run a Python script as `python script.py` would, then save its variables: runner SCRIPT OUTPUT [CONVERTERS]."""

import functools
import pickle
import runpy
import sys
import traceback
import types
from pathlib import Path
from typing import Any


def _remember_training_data(attribute: str) -> None:
    """scikit-learn's models forget their data, without which no difference could be explained."""
    from sklearn import linear_model

    def wrap(fit: Any) -> Any:
        @functools.wraps(fit)
        def remembering(self: Any, X: Any, y: Any, sample_weight: Any = None, **options: Any) -> Any:
            setattr(self, attribute, (X.copy(), y.copy(), sample_weight))
            return fit(self, X, y, sample_weight=sample_weight, **options)

        return remembering

    for name in ("LogisticRegression", "LinearRegression", "Ridge", "PoissonRegressor", "GammaRegressor"):
        kind = getattr(linear_model, name)
        kind.fit = wrap(kind.fit)


def _run(script: Path, scope: dict[str, Any]) -> str:
    """Returns where and why the script stopped, if it did."""
    try:
        source = script.read_bytes()
        if b"sklearn" in source:
            from covadjust.ports.from_python import TRAINING_DATA

            _remember_training_data(TRAINING_DATA)
        exec(compile(source, str(script), "exec"), scope)  # noqa: S102 - running the user's script is the job
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and not error.code:
            return ""
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(script)]
        line = lines[-1] if lines else getattr(error, "lineno", None)
        return f"line {line}: " * bool(line) + f"{type(error).__name__}: {error}"
    return ""


def main(script: str, output: str, converters: str = "") -> None:
    """The script runs in a module named __main__, in its own folder, which the caller has entered."""
    module = types.ModuleType("__main__")
    module.__file__, sys.argv, sys.modules["__main__"] = script, [script], module
    sys.path.insert(0, str(Path(script).parent))
    stopped = _run(Path(script), vars(module))
    if converters:
        runpy.run_path(converters, init_globals=vars(module))
    from covadjust.ports.from_python import namespace
    from covadjust.ports.objects import Skipped

    variables = namespace(vars(module))
    saved = {}
    for name, value in variables.items():  # one by one, so that one odd object loses nothing else
        try:
            saved[name] = pickle.dumps(value)
        except Exception as error:
            saved[name] = pickle.dumps(Skipped(f"it cannot be saved: {error}"))
    Path(output).write_bytes(pickle.dumps((saved, stopped)))
