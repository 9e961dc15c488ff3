"""The text of a drafted port. Whatever comes from the script stands only in a comment or a string."""

import keyword
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from covadjust.ports.findings import UNCHECKED, Finding
from covadjust.ports.names import variable_key
from covadjust.ports.records import Capture, Statement, Variables, results_in
from covadjust.ports.refitting.calls import Data, PythonCall, literal
from covadjust.ports.refitting.checkpoints import Checkpoint, checkpoints_of
from covadjust.ports.refitting.remaking import Remade, of_place

_WIDTH = 120
_MOST_QUOTED = 12  # lines of R in one comment
_IMPORTED = {"ca", "pd", "stats", "Path", "CHECKPOINTS", "print"}
_NO_CALL = Finding(UNCHECKED, "No one call of covadjust's or SciPy's gives it.")


def comment(text: str) -> list[str]:
    """Nothing in the text can end the comment."""
    lines = re.sub(r"[^\S\n]", " ", text).splitlines() or [""]
    return [f"# {''.join(filter(str.isprintable, line))}".rstrip() for line in lines]


def why_not_ported(finding: Finding) -> str:
    """For files that are committed. A finding's detail may quote the data."""
    if finding is _NO_CALL:
        return "no one call gives it"
    return f"`covadjust check` finds {finding.cause}" if finding.cause else "`covadjust check` says why"


def _quoted(lines: list[str]) -> list[str]:
    shown = lines if len(lines) <= _MOST_QUOTED else [*lines[: _MOST_QUOTED - 1], "..."]
    return [own for line in shown for own in comment(f"  {line}")]


class Draft:
    """`checkpoints` are by file name. `left` are the places that were not ported, each with the reason."""

    def __init__(self, run: Variables, by_place: dict[Capture, list[Remade]]) -> None:
        self.run = run
        self.left: dict[Capture, Finding] = {}
        self.checkpoints: dict[str, Checkpoint] = {}
        self._ported: dict[Capture, list[PythonCall]] = {}
        self._names: dict[Any, str] = {}
        self._taken = set(_IMPORTED)
        self._statements = {statement.number: statement for statement in run.statements}
        self._quoted: set[int] = set()
        self._places = list(by_place)
        for capture, remade in by_place.items():
            finding = of_place(capture, [own.finding for own in remade])
            calls = [own.call for own in remade if own.call]
            if not finding.ok:
                self.left[capture] = finding
            elif len(calls) < len(remade):
                self.left[capture] = _NO_CALL
            else:
                self._ported[capture] = calls
        parts = [part for calls in self._ported.values() for call in calls for part in call.parts()]
        self._checkpoint_of = checkpoints_of([part for part in parts if isinstance(part, Data)])

    def _fresh_name(self, wanted: str, is_result: bool) -> str:
        """`compare` pairs variables by name, so R's name for something else is not used."""
        stem = re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_")[:40] or "result"
        if stem[0].isdigit() or keyword.iskeyword(stem):
            stem = f"r_{stem}"
        others = {variable_key(name) for name, value in self.run.items() if not (is_result and any(results_in(value)))}
        candidates = (stem if k == 1 else f"{stem}_{k}" for k in range(1, 10**6))
        name = next(own for own in candidates if own not in self._taken and own not in others)
        self._taken.add(name)
        return name

    def _result_name(self, capture: Capture, position: int) -> str:
        """R's own, unless R gives it to a later result."""
        value = capture.values[position]
        held = [name + path for name, own in self.run.items() for path, result in results_in(own) if result is value]
        if held:
            return self._fresh_name(held[0], is_result=True)
        function = re.match(r"(?:\w+::)?([\w.]*)", capture.code)
        stem = capture.label if capture.names or not function else function[1]
        line = re.search(r"line (\d+)", capture.place)
        return self._fresh_name(f"{stem}_line_{line[1]}" if line else stem, is_result=False)

    def _reading(self, data: Data, result_name: str) -> Iterator[str]:
        checkpoint = self._checkpoint_of[data]
        if checkpoint not in self._names:
            name = self._fresh_name(f"{data.name or result_name}_data", is_result=False)
            self._names[checkpoint] = name
            self.checkpoints[f"{name}.parquet"] = checkpoint
            yield from self._origin(checkpoint)
            yield f"{name} = pd.read_parquet(CHECKPOINTS / {literal(f'{name}.parquet')})"
            yield ""
        self._names[data] = self._names[checkpoint]

    def _origin(self, checkpoint: Checkpoint) -> Iterator[str]:
        statements = checkpoint.made_by(self.run.statements)
        fresh = [statement for statement in statements if statement.number not in self._quoted]
        self._quoted.update(statement.number for statement in fresh)
        words = f"Checkpoint of {len(checkpoint.frame):,} rows. {checkpoint.users[0].note.strip()}".strip()
        if fresh:
            words += " R made it from the steps above and:" if len(fresh) < len(statements) else " R made it with:"
        elif statements:
            words += " R made it from the steps above."
        yield from comment(textwrap.fill(words, _WIDTH - 2))
        for statement in fresh:
            first, *others = statement.lines or [""]
            yield from _quoted([f"{first}  [{statement.place}]", *others])

    def _source(self, capture: Capture) -> list[str]:
        number = capture.specifications[0].get("statement") if capture.specifications else None
        statement: Statement | None = self._statements.get(number or 0)
        lines = statement.lines if statement and statement.lines else [capture.code]
        if len(lines) == 1:
            return comment(f"R, {capture.place}: {lines[0].strip()}")
        return [*comment(f"R, {capture.place}:"), *_quoted(lines)]

    def _assignment(self, name: str, call: PythonCall) -> str:
        code = self._names.get(call) or call.code(self._names, _WIDTH - len(name) - 3)
        self._names.setdefault(call, name)
        return f"{name} = {code}"

    def _place(self, capture: Capture) -> Iterator[str]:
        if capture in self.left:
            yield from self._source(capture)
            yield from comment(f"NOT PORTED: {why_not_ported(self.left[capture])}.")
            return
        assignments = []
        for position, call in enumerate(self._ported[capture]):
            name = self._result_name(capture, position)
            for part in call.parts():
                if isinstance(part, Data):
                    yield from self._reading(part, name)
            for design in call.parts():
                if isinstance(design, PythonCall) and design.function == "ca.survey" and design not in self._names:
                    assignments.append(self._assignment(self._fresh_name(f"{name}_design", is_result=False), design))
            assignments.append(self._assignment(name, call))
            if capture.shown:
                assignments.append(f"print({name})")
        yield from self._source(capture)
        yield from assignments

    def text(self, script_name: str, checkpoints_folder: str) -> str:
        """The whole port."""
        body = [line for capture in self._places for line in (*self._place(capture), "")]
        calls = [call for own in self._ported.values() for call in own]
        modules = {
            call.function.partition(".")[0]
            for own in calls
            for call in (own, *own.parts())
            if isinstance(call, PythonCall)
        }
        lines = [
            '"""A port of an R analysis. Replace each checkpoint with its data steps, and run `covadjust compare`."""',
            "",
        ]
        lines += [*comment(f"From {script_name}"), ""]
        if self.checkpoints:
            lines += ["from pathlib import Path", "", "import pandas as pd"]
        if "stats" in modules:
            lines.append("from scipy import stats")
        if "ca" in modules:
            lines += ["", "import covadjust as ca"]
        if self.checkpoints:
            lines += ["", f"CHECKPOINTS = Path(__file__).with_name({literal(checkpoints_folder)})"]
        return "\n".join([*lines, "", *body])
