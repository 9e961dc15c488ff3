"""A summary as a table for the terminal, as CSV or as JSON."""

import json
import math
from typing import Any

import pandas as pd

from covadjust.inference.result import Summary


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def to_csv(table: pd.DataFrame) -> str:
    """All digits, with NA for what is missing."""
    return table.reset_index().map(_inert).to_csv(index=False, na_rep="NA", lineterminator="\n").rstrip("\n")


def _plain(cell: Any) -> Any:
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else "Inf" if cell > 0 else "-Inf"
    return cell


def to_json(summary: Summary, **facts: Any) -> str:
    """Strict JSON: null for what is missing, and "Inf" or "-Inf" for an infinity."""
    rows = [{key: _plain(cell) for key, cell in row.items()} for row in summary.table.reset_index().to_dict("records")]
    content = {"title": summary.title, **{key: _plain(value) for key, value in facts.items()}}
    return json.dumps(content | {"table": rows, "notes": summary.notes}, indent=1, allow_nan=False)


def render(summary: Summary, form: str, **facts: Any) -> str:
    """In the form "table", "csv" or "json". Only JSON holds the further `facts`."""
    return to_csv(summary.table) if form == "csv" else to_json(summary, **facts) if form == "json" else repr(summary)
