"""Which of two levels is the event, or the exposed; and levels in an order that the user gives."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covadjust.errors import InputError, listing, suggestion, warn
from covadjust.formula.values import Factor

_ABSENCE = re.compile(
    r"(?:no|not|non|none|never|without|false|absent|negative|neg|controls?|placebo|sham|comparator|reference|alive"
    r"|survived|survivors?|censored|healthy|(?:usual|standard)(?: of)? care|nein|nee|nej|nei|não|nie)(?: .*)?"
    r"|.* free|.* (?:negative|absent)|un ?(?:exposed|treated|vaccinated|affected|infected|screened)"
    r"|non(?:smoker|user)s?"
)
_LETTERS = {("n", "y"), ("n", "j"), ("f", "t"), ("-", "+")}


def _folded(level: str) -> str:
    return " ".join(re.split(r"[\s_]+|(?<=\w)-(?=\w)", level.strip().casefold()))


def _denies(level: str, other: str) -> bool:
    level, other = _folded(level), _folded(other)
    prefixed = level in (prefix + other for prefix in ("non", "no", "not"))
    return prefixed or (level, other) in _LETTERS or bool(_ABSENCE.fullmatch(level))


def is_reversed(levels: Sequence[str]) -> bool:
    """Whether there are two levels, of which only the second names an absence, as in (exposed, unexposed)."""
    return len(levels) == 2 and _denies(levels[1], levels[0]) and not _denies(levels[0], levels[1])


def oriented(factor: Factor, name: str, role: str) -> Factor:
    """The levels in use, of an outcome or an exposure. Text has no order of its own, so an absence goes first."""
    levels = factor.used_levels()
    if is_reversed(levels):
        if factor.text:
            return factor.recode(levels[::-1])
        warn(
            f"The levels of '{name}' are declared in the order {listing(levels)}, so '{levels[1]}' is {role}. "
            "If that is not meant, reorder them, or make the column text."
        )
    return factor.recode(levels)


def in_one_case(factor: Factor) -> Factor:
    """Text that has two values but for letter case and stray spaces, such as Yes, NO and no, with those two."""
    folded = [level.strip().casefold() for level in factor.levels]
    if not (factor.text and len(factor.used_levels()) > 2):
        return factor
    levels = tuple(sorted({folded[factor.levels.index(level)] for level in factor.used_levels()}))
    if len(levels) != 2:
        return factor
    codes = np.array([levels.index(level) if level in levels else -1 for level in folded] + [-1])
    return replace(factor, codes=codes[factor.codes], levels=levels)


def exposed_note(name: str, levels: Sequence[str]) -> str:
    """Which levels are exposed, and which is the reference."""
    return f"Exposed is {name} = {' or '.join(levels[1:])}; the reference is {name} = {levels[0]}."


def find_level(factor: Factor, level: str, name: str) -> str:
    """A level in use, given in any letter case that leaves no doubt."""
    levels = factor.used_levels()
    alike = [own for own in levels if own == level] or [own for own in levels if own.casefold() == level.casefold()]
    if len(alike) != 1:
        raise InputError(f"'{name}' has no level '{level}'. {suggestion(level, levels)}")
    return alike[0]
