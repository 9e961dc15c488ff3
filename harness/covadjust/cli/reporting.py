"""What `--report` needs from the command line: a safe path, the warnings, and the command itself."""

import shlex
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from covadjust.errors import DoseCodeWarning, EventCodeWarning, InputError, MissingRowsWarning


def check_report(path: Path, data: Path) -> None:
    """Refuse, before any work is done, a path that is mistyped or would overwrite something else."""
    from covadjust.report.writing import check_path

    check_path(path, "--report")
    if path.resolve() == data.resolve():
        raise InputError(f"--report {path} is the data file. Choose another name.")


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """The warnings so far, which are also shown as usual."""
    noted, show = list[str](), warnings.showwarning

    def note(message: Any, *place: Any, **more: Any) -> None:
        if str(message) not in noted:
            noted.append(str(message))
            show(message, *place, **more)

    with warnings.catch_warnings():
        warnings.showwarning = note
        yield noted


@contextmanager
def asking(drop_incomplete: bool, dose_is_meant: bool, outcome: str | None) -> Iterator[None]:
    """Where Python would warn and go on, stop and say how to answer. No one may be watching a command's warnings."""
    with warnings.catch_warnings():
        if not drop_incomplete:
            warnings.simplefilter("error", MissingRowsWarning)
        warnings.simplefilter("error", EventCodeWarning)
        warnings.simplefilter("ignore" if dose_is_meant else "error", DoseCodeWarning)
        try:
            yield
        except MissingRowsWarning as doubt:
            advice = "Add --missing impute; or leave out those columns; or add --missing drop for the complete rows."
            raise InputError(f"{doubt} {advice}") from None
        except EventCodeWarning:
            raise InputError(
                f"The outcome '{outcome}' is coded 1 and 2. Say which is the event, with --event 1 or --event 2."
            ) from None
        except DoseCodeWarning as doubt:
            advice = "--missing COLUMN=CODE and --text COLUMN do those, and --codes COLUMN says that it is a dose."
            raise InputError(f"{doubt} {advice}") from None


def command_line(data: Path, arguments: Mapping[str, Any]) -> str:
    """The command for a POSIX shell, without the folders of this machine."""
    file_name = f"./{data.name}" if data.name.startswith("-") else data.name
    words = ["covadjust", "effect", file_name]
    for name, value in arguments.items():
        option = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{option}" if value else f"--no-{option}")
        elif name == "covariates" and not any(term.startswith("-") for term in value):
            words += ["--covariates", *value]
        elif value is not None:
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [f"--{option}", item.name if isinstance(item, Path) else str(item)]
    return shlex.join(words)
