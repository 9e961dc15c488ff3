"""Dates that are written as text."""

import re
from contextlib import suppress
from datetime import datetime

import pandas as pd

from covadjust.errors import InputError, listing

ORDERS = ("dmy", "mdy")
_CLOCK = r"(?:[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?)"
_ISO = re.compile(rf"\d{{4}}-\d\d-\d\d{_CLOCK}?")
_ISO_WITH_ZONE = re.compile(rf"\d{{4}}-\d\d-\d\d{_CLOCK}(?:Z|[-+]\d\d:?\d\d)")
_HAS_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")
_BEYOND_DOUBT = ["%Y/%m/%d", "%d%b%Y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]
_BY_ORDER = {"dmy": ["%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"], "mdy": ["%m/%d/%Y", "%m-%d-%Y"]}
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_FIRST_TEXTS = 3


def may_be_dates(first_texts: list[str]) -> bool:
    """Whether a column that starts with these texts is worth reading as dates."""
    return any(map(_forms, first_texts[:_FIRST_TEXTS]))


def _forms(text: str) -> list[str]:
    """The forms that a text has, whichever of day and month comes first."""
    if _ISO.fullmatch(text):
        return ["ISO"]
    if _ISO_WITH_ZONE.fullmatch(text):
        return ["ISO with zone"]
    if len(text) > 30 or not _HAS_YEAR.search(text):
        return []
    forms = []
    for date in [*_BEYOND_DOUBT, *_BY_ORDER["dmy"], *_BY_ORDER["mdy"]]:
        for time in _TIMES[1:] if ":" in text else _TIMES[:1]:
            with suppress(ValueError):
                datetime.strptime(text, date + time)
                forms.append(date + time)
    return forms


def _read_as(texts: list[str], form: str) -> pd.DatetimeIndex:
    """NaT for a text that has another form."""
    if not form.startswith("ISO"):
        return pd.to_datetime(texts, format=form, errors="coerce")
    pattern = _ISO if form == "ISO" else _ISO_WITH_ZONE
    fitting = [text if pattern.fullmatch(text) else None for text in texts]
    return pd.to_datetime(fitting, format="ISO8601", errors="coerce", utc=form != "ISO")


def read_dates(name: str, texts: list[str], order: str | None) -> pd.DatetimeIndex | None:
    """The date of each distinct text; None if most are no dates. Any doubt is an InputError."""
    forms = dict.fromkeys(form for text in texts[:_FIRST_TEXTS] for form in _forms(text))
    if order is not None:
        (other,) = set(ORDERS) - {order}
        forms = {form: None for form in forms if not form.startswith(tuple(_BY_ORDER[other]))}
    readings = sorted((_read_as(texts, form) for form in forms), key=lambda dates: dates.isna().sum())
    if not readings or 2 * readings[0].isna().sum() > len(texts):
        return None
    best = readings[0]
    if best.hasnans:
        odd = [text for text, is_odd in zip(texts, best.isna(), strict=True) if is_odd]
        raise InputError(
            f"Column '{name}' holds dates, but also {listing(odd, 4)}. Mend those cells, or call them missing "
            f"(--missing '{name}={odd[0]}')."
        )
    for other_reading in readings[1:]:
        if not other_reading.hasnans and not other_reading.equals(best):
            example = texts[(other_reading != best).argmax()]
            raise InputError(
                f"In column '{name}', '{example}' may have the day or the month first. Say which (--dates dmy or mdy)."
            )
    return best
