"""Stata, SPSS and SAS files, whose numbers may be codes with labels."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from covadjust.data.extras import require
from covadjust.data.request import Cells, Request
from covadjust.errors import InputError, listing

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_labelled(path: Path, request: Request) -> Cells:
    """Declared missing values are missing. SAS keeps labels in a catalog, which is read if it is beside the file."""
    pyreadstat, suffix = require("pyreadstat", "files", "Reading a Stata, SPSS or SAS file"), path.suffix.lower()
    options = {"encoding": request.encoding} if request.encoding and suffix != ".por" else {}
    frame, meta = getattr(pyreadstat, READERS[suffix])(str(path), **options)
    formats = meta.value_labels
    if suffix == ".sas7bdat":
        for catalog in filter(Path.exists, (path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat"))):
            formats = formats | pyreadstat.read_sas7bcat(str(catalog), **options)[1].value_labels
    labels = {j: formats[key] for j, name in enumerate(frame) if (key := meta.variable_to_label.get(name)) in formats}
    return Cells(request.spelt(list(frame)), frame.set_axis(range(frame.shape[1]), axis=1), labels=labels)


def _code(code: Any) -> str:
    return code if isinstance(code, str) else f"{code:.15g}"


def with_labels(name: str, column: pd.Series, labels: Mapping[Any, str], as_text: bool, checked: bool) -> pd.Series:
    """An unordered factor in the order of its codes, if each code has a label; the numbers, if none has."""
    codes = sorted(column.dropna().unique().tolist())
    named = {code: label for code in codes if (label := labels.get(code, "").strip())}
    if not (as_text or (named and (len(named) == len(codes) or isinstance(codes[0], str)))):
        if named and checked:
            examples, first = (f"{_code(code)} = {label}" for code, label in named.items()), _code(next(iter(named)))
            raise InputError(
                f"Column '{name}' has labels for only {len(named)} of its {len(codes)} values: {listing(examples, 4)}. "
                f"Name the codes that are missing (--missing '{name}={first}'), or take the column as numbers "
                f"(--codes '{name}') or as categories (--text '{name}')."
            )
        return column
    levels = [named.get(code, _code(code)) for code in codes]
    shared = {level for level, count in Counter(levels).items() if count > 1}
    levels = [level + f" ({_code(code)})" * (level in shared) for code, level in zip(codes, levels, strict=True)]
    return pd.Series(pd.Categorical.from_codes(pd.Index(codes).get_indexer(column), levels), column.index)
