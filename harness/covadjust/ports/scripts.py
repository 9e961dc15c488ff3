"""`compare_scripts`: run an R script and its port, and judge them. Heavy imports wait until the port is running."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from covadjust.errors import RUnavailableError
from covadjust.ports.capture.python_run import chunks_of, started
from covadjust.ports.settings import read_settings
from covadjust.ports.sources import existing, format_of

if TYPE_CHECKING:
    from covadjust.ports.verdict import Verdict


def compare_scripts(
    r_script: str | os.PathLike[str],
    python_script: str | os.PathLike[str],
    *,
    replay: bool = False,
    strict: bool = False,
    golden: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    timeout: float = 3600,
) -> "Verdict":
    """Run an R script or notebook and its Python port unchanged, and check each of R's results: `covadjust compare`.

    Every fit, test and written table of R's must have its equal in Python. With `replay` R's side comes from its
    `golden` file, and R is not needed. With `strict` printed values that have no counterpart fail too. `config` is the
    file of settings, and `timeout` the seconds that each script may take.

    >>> import covadjust as ca
    >>> ca.compare_scripts("analysis.R", "analysis.py", replay=True).assert_ok()  # doctest: +SKIP
    """
    r_path, python_path = existing(r_script), existing(python_script)
    format_of(r_path, "R")
    chunks_of(python_path)  # a damaged notebook is refused before R has run
    settings = read_settings(None if config is None else Path(config), r_path)
    if not replay:  # R goes first, since the two scripts may write the same files
        from covadjust.ports.capture.r_run import execute

        try:
            r = execute(r_path, None, settings.r_converters, timeout).variables
        except RUnavailableError as error:
            raise RUnavailableError(f"{error}\nOr use --replay, with a golden file from `covadjust record`.") from None
    with started(python_path, settings.python_converters, timeout) as wait:
        from covadjust.ports.judging import judge
        from covadjust.ports.record import golden as files

        if replay:
            r = files.replay(r_path, files.golden_path(r_path) if golden is None else Path(golden))
        python = wait()
    sides = ((r_path, r), (python_path, python))
    stopped = tuple(f"{path.name} stopped at {side.stopped}" for path, side in sides if side.stopped)
    return judge(r, python, settings, strict, stopped)
