"""Run a notebook's Python code in IPython, which knows the magics."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from covadjust.ports.sources import CodeChunk

if TYPE_CHECKING:
    from covadjust.ports.capture.tracer import Tracer


class _Shell(InteractiveShell):
    """It has no screen, and the caller reports its errors."""

    def enable_matplotlib(self, gui: Any = None) -> tuple[str, str]:
        return "inline", "agg"

    def showtraceback(self, *details: Any, **options: Any) -> None:
        pass


def run_chunks(tracer: "Tracer", chunks: list[CodeChunk], scratch: str) -> str:
    """Returns where and why the notebook stopped, if it did."""
    config = Config()
    config.HistoryManager.enabled = False
    shell = _Shell.instance(config=config, ipython_dir=scratch)

    def capture(value: Any, include: Any = None, exclude: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        tracer.on_display(value)
        return {}, {}

    shell.display_formatter.format = capture
    tracer.scope = shell.user_ns
    stopped = ""
    for chunk in chunks:
        blank_lines = chunk.code[: -len(chunk.code.lstrip())].count("\n")  # which IPython drops
        tracer.chunk = replace(chunk, first_line=chunk.first_line + blank_lines)
        tracer.emit("begins", place=chunk.place)
        outcome = shell.run_cell(chunk.code, store_history=True)
        error = outcome.error_before_exec or outcome.error_in_exec
        if error is not None and not chunk.goes_on:
            stopped = tracer.why_it_stopped(error)
            break
    for name in ("In", "Out"):
        shell.user_ns.pop(name, None)
    return stopped
