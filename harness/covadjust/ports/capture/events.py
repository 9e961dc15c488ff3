"""Put together what a script's process sent while it ran. Both languages' events go through here."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.ports.records import COMPARED_ELSEWHERE, Capture, FitRecord, Reference, Statement, Variables


class Collector:
    """After `take`, `variables` holds it all. `most_kept` bounds the values of one place."""

    def __init__(self, most_kept: int) -> None:
        self.most_kept = most_kept
        self.variables = Variables()
        self.place = ""  # of the last statement that began
        self.opened: dict[Path, str] = {}  # each file, and where it was last opened
        self.tables: list[Any] = []  # as they were when just read
        self.closing: dict[str, Any] = {}  # the last event, if the process got to send it
        self._last_result: Any = None
        self._last_frame: Any = None
        self._slots: dict[str, Capture] = {}
        self._by_key: dict[str, tuple[Capture, Any]] = {}
        self._by_name: dict[tuple[str, str], Any] = {}  # tells apart equal results in different variables
        self._by_statement: dict[int, list[Capture]] = {}

    def take(self, events: Iterable[dict[str, Any]]) -> None:
        """Variables are resolved last, since a result may come from another process's events."""
        last = []
        for event in events:
            if event["event"] in ("variable", "shown", "aside"):
                last.append(event)
            else:
                getattr(self, f"_{event['event']}")(event)
        for event in last:
            getattr(self, f"_{event['event']}")(event)
        self.variables.capture_variables()

    def _capture(self, role: str, slot: str, event: dict[str, Any]) -> Capture:
        if slot not in self._slots:
            self._slots[slot] = capture = Capture(role, event["place"], event["code"])
            self.variables.captures.append(capture)
            self._by_statement.setdefault(event["statement"], []).append(capture)
        return self._slots[slot]

    def _begins(self, event: dict[str, Any]) -> None:
        self.place = event["place"] or self.place

    def _result(self, event: dict[str, Any]) -> None:
        capture = self._capture("result", event["slot"], event)
        self._last_result = event["value"]
        if len(capture.values) < self.most_kept:
            capture.values.append(event["value"])
            self._by_key[event["key"]] = capture, event["value"]

    def _frame(self, event: dict[str, Any]) -> None:
        self._last_frame = event["value"]

    def _has_frame(self, event: dict[str, Any]) -> None:
        if isinstance(self._last_result, FitRecord) and isinstance(self._last_frame, pd.DataFrame):
            self._last_result.frames.append(self._last_frame)

    def _specification(self, event: dict[str, Any]) -> None:
        specification = self._resolved(event["value"])
        if isinstance(specification, dict):
            specification["statement"] = event["statement"]
        self._slots[event["slot"]].specifications.append(specification)

    def _aside(self, event: dict[str, Any]) -> None:
        capture = self._capture("aside", f"aside {event['statement']} {event['code']}", event)
        capture.specifications.append(self._resolved(event["value"]))

    def _statement(self, event: dict[str, Any]) -> None:
        parts = event["statement"], event["place"], event["text"], set(event["uses"]), set(event["changed"])
        self.variables.statements.append(Statement(*parts, event["is_compound"]))

    def _read(self, event: dict[str, Any]) -> None:
        self.variables.files.append(Path(event["path"]))

    def _tally(self, event: dict[str, Any]) -> None:
        if event["slot"] in self._slots:
            self._slots[event["slot"]].tally += np.asarray(event["tally"])

    def _named(self, event: dict[str, Any]) -> None:
        if event["key"] in self._by_key:
            capture, value = self._by_key[event["key"]]
            self._by_name[event["name"], event["key"]] = value
            if event["name"] + event["path"] not in capture.names:
                capture.names.append(event["name"] + event["path"])

    def _shown(self, event: dict[str, Any]) -> None:
        for key, (capture, _) in self._by_key.items():
            if key.partition(" ")[0] == event["key"]:
                capture.shown = True

    def _printed(self, event: dict[str, Any]) -> None:
        capture = self._capture("printed", f"{event['statement']} {event['place']} {event['code']}", event)
        capture.values.append(self._resolved(event["value"]))

    def _ends(self, event: dict[str, Any]) -> None:
        self.opened |= {Path(path): self.place for path in event["files"]}
        self.tables += event["tables"]
        if event["files"]:
            self.variables.read.update(event["changed"])
        if event["random"]:
            self.variables.random.update(event["changed"])
            for capture in self._by_statement.get(event["statement"], []):
                capture.random = True

    def _wrote(self, event: dict[str, Any]) -> None:
        self.opened[Path(event["path"])] = event["place"]

    def _variable(self, event: dict[str, Any]) -> None:
        self.variables[event["name"]] = self._resolved(event["value"], event["name"].partition("$")[0])
        self.variables.places[event["name"]] = event["place"]

    def _finished(self, event: dict[str, Any]) -> None:
        self.closing = event
        self.variables.versions = event["versions"]
        for path in event["files"]:
            self.opened.setdefault(Path(path), "")

    def _resolved(self, value: Any, variable: str = "") -> Any:
        if isinstance(value, Reference):
            latest = self._by_key.get(value.key, (None, COMPARED_ELSEWHERE))[1]
            return self._by_name.get((variable, value.key), latest)
        if type(value) is dict:
            return {name: self._resolved(item, variable) for name, item in value.items()}
        if type(value) is list:
            return [self._resolved(item, variable) for item in value]
        return value
