"""The TOML file of renames, ignores, tolerances and accepted differences."""

import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from covadjust.errors import InputError, listing, suggestion
from covadjust.ports.findings import CAUSES, DEFAULT_TOLERANCE, UNEXPLAINED

DEFAULT_NAME = "covadjust.toml"
_FIELDS = {
    "rename": ("r", "python"),
    "ignore": ("name",),
    "tolerance": ("name", "relative"),
    "accept": ("name", "cause"),
}


@dataclass(frozen=True)
class Settings:
    """Entries by section. A `name` is an R variable's, and may hold * and ?."""

    entries: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    r_converters: Path | None = None
    python_converters: Path | None = None

    def find(self, section: str, name: str) -> list[dict[str, Any]]:
        """The entries for a variable."""
        return [entry for entry in self.entries.get(section, []) if fnmatchcase(name, entry[_FIELDS[section][0]])]

    def tolerance(self, name: str) -> float:
        """The relative tolerance for a variable; the last entry that matches counts."""
        return float([{"relative": DEFAULT_TOLERANCE}, *self.find("tolerance", name)][-1]["relative"])


def _check(section: str, entry: Any) -> None:
    wanted = (*_FIELDS[section], "reason")
    if not isinstance(entry, dict) or entry.keys() != set(wanted):
        raise InputError(f"each [[{section}]] needs exactly {listing(wanted)}")
    for key, value in entry.items():
        if not (
            isinstance(value, int | float) and value >= 0
            if key == "relative"
            else isinstance(value, str) and value.strip()
        ):
            raise InputError(
                f"'{key}' in [[{section}]] must be {'a number from 0' if key == 'relative' else 'some text'}"
            )
    if section == "accept" and entry["cause"] not in (*CAUSES, UNEXPLAINED):
        raise InputError(f"there is no cause '{entry['cause']}'. {suggestion(entry['cause'], [*CAUSES, UNEXPLAINED])}")


def read_settings(path: Path | None, script: Path) -> Settings:
    """From `path`, or from covadjust.toml beside the R script if there is one."""
    if path is None:
        path = script.with_name(DEFAULT_NAME)
        if not path.exists():
            return Settings()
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
