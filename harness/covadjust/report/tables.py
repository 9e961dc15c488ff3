"""A summary as a table for the terminal, as CSV, as Markdown, as LaTeX or as JSON."""

import json
import math
from typing import Any

from covadjust.results.export import flat, to_csv
from covadjust.results.result import Summary


def _plain(cell: Any) -> Any:
    if not isinstance(cell, float) or math.isfinite(cell):
        return cell
    if math.isnan(cell):
        return None
    return "Inf" if cell > 0 else "-Inf"


def to_json(summary: Summary, **facts: Any) -> str:
    """Strict JSON: null for what is missing, and "Inf" or "-Inf" for an infinity."""
    rows = [{key: _plain(cell) for key, cell in row.items()} for row in flat(summary.table).to_dict("records")]
    content = {"title": summary.title, **{key: _plain(value) for key, value in facts.items()}}
    return json.dumps(content | {"table": rows, "notes": summary.notes}, indent=1, allow_nan=False)


def render(summary: Summary, form: str, **facts: Any) -> str:
    """In the form "table", "csv", "markdown", "latex" or "json". Only JSON holds the further `facts`."""
    if form == "json":
        return to_json(summary, **facts)
    if form == "csv":
        return to_csv(summary.table)
    if form == "latex":
        return summary.to_latex()
    return summary.to_markdown() if form == "markdown" else repr(summary)
