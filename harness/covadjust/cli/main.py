"""The `covadjust` command. Exit status 0: done or agrees; 1: differs; 2: could not run."""

import atexit
import gc
import inspect
import io
import sys
import traceback
import warnings
from typing import Annotated, Any

from typer import Exit, Option, Typer

from covadjust import __version__
from covadjust.cli.compile import compile_kernels
from covadjust.cli.demo import demo
from covadjust.cli.effect import effect
from covadjust.cli.fit import fit
from covadjust.cli.harness import doctor, validate
from covadjust.cli.options import COULD_NOT_RUN
from covadjust.cli.ports import check, compare, port, record
from covadjust.cli.simulate import simulate
from covadjust.cli.spelling import in_command_words
from covadjust.errors import CovadjustError, CovadjustWarning

_OBJECTS_OF_IMPORTS, _OBJECTS_BETWEEN_COLLECTIONS = 600_000, 100_000

app = Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (demo, fit, effect, simulate, compare, record, check, port, validate, doctor):
    app.command()(command)
app.command("compile")(compile_kernels)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"covadjust {__version__}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Confounder adjustment, proven against R. Exit status 0: done or agrees; 1: differs; 2: could not run."""


def _for_terminal(message: str, arguments: list[str]) -> str:
    """A message in the words of the command. The other commands quote users' Python, which must stay as it is."""
    command = {"fit": fit, "effect": effect}.get(arguments[0] if arguments else "")
    if command is None:
        return message
    return in_command_words(message, inspect.signature(command).parameters)


def _spare_the_imports() -> None:
    """They make many objects and no garbage. So Python's collector waits until they are over, and then passes them."""

    def after_first_collection(phase: str, counts: dict[str, int]) -> None:
        if phase == "stop":
            gc.callbacks.remove(after_first_collection)
            gc.freeze()
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)

    gc.set_threshold(_OBJECTS_OF_IMPORTS)
    gc.callbacks.append(after_first_collection)
    atexit.register(gc.freeze)  # Python would search once more as it exits


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    if arguments is None:  # the process is ours
        _spare_the_imports()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    words = sys.argv[1:] if arguments is None else arguments

    def show_warning(message: Any, *place: Any, **more: Any) -> None:
        print(f"warning: {_for_terminal(str(message), words)}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", CovadjustWarning)
            warnings.showwarning = show_warning
            app(arguments, prog_name="covadjust")
    except CovadjustError as error:
        print(f"error: {_for_terminal(str(error), words)}", *getattr(error, "__notes__", ()), file=sys.stderr)
        sys.exit(COULD_NOT_RUN)
    except Exception:  # Python's own status for this, 1, would read as "differs"
        traceback.print_exc()
        sys.exit(COULD_NOT_RUN)
