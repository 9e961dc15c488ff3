"""The TOML file of renames, ignores, tolerances, accepted differences and values to store."""

import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covadjust.errors import InputError, listing, suggestion
from covadjust.ports.findings import CAUSES, DEFAULT_TOLERANCE, UNEXPLAINED

if TYPE_CHECKING:
    from covadjust.ports.records import Capture

DEFAULT_NAME = "covadjust.toml"
_FIELDS = {
    "rename": ("r", "python"),
    "ignore": ("name",),
    "tolerance": ("name", "relative"),
    "accept": ("name", "cause"),
    "store": ("name",),
}


@dataclass(frozen=True)
class Settings:
    """Entries by section. A `name` is R's variable, file, call or place, and may hold * and ?."""

    entries: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    r_converters: Path | None = None
    python_converters: Path | None = None

    def find(self, section: str, subject: "str | Capture") -> list[dict[str, Any]]:
        """The entries for a variable, or for what one place made."""
        if isinstance(subject, str):
            names = [subject]
        else:
            places = subject.place.split(", called from ")
            names = [subject.label, subject.code, subject.place, *places[0].split(", "), *places[1:]]
        patterns = ((entry, entry[_FIELDS[section][0]]) for entry in self.entries.get(section, []))
        return [entry for entry, pattern in patterns if any(n == pattern or fnmatchcase(n, pattern) for n in names)]

    def tolerance(self, subject: "str | Capture") -> float:
        """The relative tolerance; the last entry that matches counts."""
        entries = self.find("tolerance", subject)
        return float(entries[-1]["relative"]) if entries else DEFAULT_TOLERANCE

    def accepted(self, subject: "str | Capture") -> set[str]:
        """The causes that are accepted for it."""
        return {entry["cause"] for entry in self.find("accept", subject)}

    def python_name(self, name: str) -> str:
        """Of an R variable."""
        entries = self.find("rename", name)
        return entries[-1]["python"] if entries else name


def _check(section: str, entry: Any) -> None:
    wanted = (*_FIELDS[section], "reason")
    if not isinstance(entry, dict) or entry.keys() != set(wanted):
        raise InputError(f"each [[{section}]] needs exactly {listing(wanted)}")
    for key, value in entry.items():
        if key == "relative" and not (isinstance(value, int | float) and value >= 0):
            raise InputError(f"'{key}' in [[{section}]] must be a number from 0")
        if key != "relative" and not (isinstance(value, str) and value.strip()):
            raise InputError(f"'{key}' in [[{section}]] must be some text")
    if section == "accept" and entry["cause"] not in (*CAUSES, UNEXPLAINED):
        raise InputError(f"there is no cause '{entry['cause']}'. {suggestion(entry['cause'], [*CAUSES, UNEXPLAINED])}")


def own_settings_path(script: Path) -> Path:
    """Of the settings that hold for this script alone."""
    return script.with_suffix(f".{DEFAULT_NAME}")


def read_settings(path: Path | None, script: Path) -> Settings:
    """From `path`; or else from covadjust.toml beside the script and then from the script's own, where they exist."""
    if path is not None:
        return _read(path)
    shared, own = (
        _read(file) if file.exists() else Settings()
        for file in (script.with_name(DEFAULT_NAME), own_settings_path(script))
    )
    entries = {section: shared.entries.get(section, []) + own.entries.get(section, []) for section in _FIELDS}
    return Settings(entries, own.r_converters or shared.r_converters, own.python_converters or shared.python_converters)


def _read(path: Path) -> Settings:
    try:
        entries = tomllib.loads(path.read_text("utf-8-sig"))
        converters = entries.pop("converters", {})
        for section, items in entries.items():
            if section not in _FIELDS:
                raise InputError(f"there is no section '{section}'. {suggestion(section, [*_FIELDS, 'converters'])}")
            for entry in items if isinstance(items, list) else [None]:
                _check(section, entry)
        if not isinstance(converters, dict) or not all(
            k in ("r", "python") and (path.parent / str(v)).is_file() for k, v in converters.items()
        ):
            raise InputError("[converters] takes 'r' and 'python', each the path of a file that exists")
    except (OSError, ValueError) as error:
        raise InputError(f"In {path}: {str(error).rstrip('.')}.".replace("?.", "?")) from None
    return Settings(
        entries,
        *((path.parent / converters[side]).resolve() if side in converters else None for side in ("r", "python")),
    )
