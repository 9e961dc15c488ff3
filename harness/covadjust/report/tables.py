"""A summary as a table for the terminal, as CSV, as Markdown or as JSON."""

import json
import math
from typing import Any

from covadjust.results.export import flat, to_csv
from covadjust.results.result import Summary


def _plain(cell: Any) -> Any:
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else "Inf" if cell > 0 else "-Inf"
    return cell


def to_json(summary: Summary, **facts: Any) -> str:
    """Strict JSON: null for what is missing, and "Inf" or "-Inf" for an infinity."""
    rows = [{key: _plain(cell) for key, cell in row.items()} for row in flat(summary.table).to_dict("records")]
    content = {"title": summary.title, **{key: _plain(value) for key, value in facts.items()}}
    return json.dumps(content | {"table": rows, "notes": summary.notes}, indent=1, allow_nan=False)


def render(summary: Summary, form: str, **facts: Any) -> str:
    """In the form "table", "csv", "markdown" or "json". Only JSON holds the further `facts`."""
    if form == "json":
        return to_json(summary, **facts)
    return to_csv(summary.table) if form == "csv" else summary.to_markdown() if form == "markdown" else repr(summary)
