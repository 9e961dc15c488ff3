"""An analysis as one HTML page that needs no other file."""

import hashlib
import platform
from base64 import b64encode
from collections.abc import Iterable
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from covadjust import __version__
from covadjust.diagnostics.differences import Balance
from covadjust.report import figures
from covadjust.report.analysis import Analysis
from covadjust.report.contents import Figures
from covadjust.report.methods import in_words
from covadjust.results.export import cell_text, flat

# The tables of each section. Scores are left out: a report holds no table of single rows.
_ESTIMATES = ("estimates", "means", "coefficients", "inclusion", "models")
_BALANCE = ("balance", "associations", "overlap")
_WORDS = ("interval", "terms", "covariates")  # columns that are aligned left
_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "matplotlib")


def _address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def _table(analysis: Analysis, name: str) -> dict[str, Any]:
    summary = analysis.table(name)
    table = flat(summary.table)
    return {
        "name": name,
        "title": summary.title,
        "notes": summary.notes,
        "header": [str(column) for column in table],
        "text": [k < summary.table.index.nlevels or column in _WORDS for k, column in enumerate(table)],
        "rows": [[cell_text(cell, 4) for cell in row] for row in table.itertuples(index=False)],
        "csv": _address(summary.to_csv().encode("utf-8-sig"), "text/csv"),  # Excel needs the mark to read UTF-8
        "markdown": _address(summary.to_markdown().encode(), "text/markdown"),
    }


def _section(analysis: Analysis, names: Iterable[str], drawn: Figures) -> dict[str, Any]:
    offered = analysis.table_names()
    return {
        "tables": [_table(analysis, name) for name in names if name in offered],
        "figures": {caption: _address(figures.as_svg(draw), "image/svg+xml") for caption, draw in drawn.items()},
    }


def _provenance(analysis: Analysis, source: Path) -> dict[str, str]:
    with source.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return {
        "Data": f"{source.name}, SHA-256 {digest}",
        "Seed": analysis.seed,
        "Versions": f"covadjust {__version__}, Python {platform.python_version()}, {libraries}",
    }


def to_html(analysis: Analysis, source: Path, command: str, warnings: list[str]) -> str:
    """`source` is the data file. `warnings` is read last, so it may still grow while the page is made."""
    headline = analysis.table("estimates").title
    contents = analysis.contents
    estimates = () if isinstance(analysis.result, Balance) else _ESTIMATES
    sections = {
        "Rows": _section(analysis, ["rows"], {}),
        "Characteristics": _section(analysis, ["characteristics"], {}),
        "Estimates": _section(analysis, estimates, contents.estimate_figures),
        "Balance": _section(analysis, _BALANCE, contents.balance_figures),
    }
    paragraphs, sources = in_words(analysis)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(files("covadjust.report").joinpath("page.html").read_text("utf-8")).render(
        title=headline,
        warnings=list(dict.fromkeys(warnings)),
        sections={name: section for name, section in sections.items() if section["tables"]},
        paragraphs=paragraphs,
        sources=sources,
        provenance=_provenance(analysis, source),
        command=command,
    )
