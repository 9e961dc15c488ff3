"""The measures of an effect, in words."""

from collections.abc import Iterable

RATIOS = ("RR", "OR", "cOR", "HR", "cHR")
_NAMES = {
    "RD": "{kind} difference",
    "RR": "{kind} ratio",
    "OR": "odds ratio",
    "cOR": "conditional odds ratio",
    "HR": "hazard ratio",
    "cHR": "conditional hazard ratio",
    "RMST": "difference in restricted mean survival",
    "RMTL": "difference in restricted mean time lost",
}


def measure_name(measure: str, kind: str) -> str:
    """`kind` says what the outcome's means are: "risk", "rate" or "mean"."""
    if (measure, kind) == ("RR", "mean"):
        return "ratio of means"
    return _NAMES.get(measure, measure).format(kind=kind)


def key_to(measures: Iterable[str], kind: str) -> str:
    """A sentence that says what a table's rows are."""
    meanings = [f"{one} is the {measure_name(one, kind)}" for one in dict.fromkeys(measures) if one in _NAMES]
    return f"{'; '.join(meanings)}."


def row_in_words(label: str, kind: str) -> str:
    """A row such as "RD b" as "Risk difference, b"."""
    measure, _, which = label.partition(" ")
    return ", ".join(filter(None, [measure_name(measure, kind).capitalize(), which]))
