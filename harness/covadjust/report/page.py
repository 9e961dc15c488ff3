"""A report as one HTML page that needs no other file."""

from base64 import b64encode
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from covadjust.report.document import Document, Section
from covadjust.report.figures import images
from covadjust.results.export import INDENT
from covadjust.results.result import Summary


def _address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def _table(name: str, summary: Summary) -> dict[str, Any]:
    downloads = {
        "CSV": (f"{name}.csv", _address(summary.to_csv().encode("utf-8-sig"), "text/csv")),  # Excel needs the mark
        "Markdown": (f"{name}.md", _address(summary.to_markdown().encode(), "text/markdown")),
        "LaTeX": (f"{name}.tex", _address(summary.to_latex().encode(), "application/x-tex")),
    }
    return {"name": name, "downloads": downloads, **summary.for_paper()._asdict()}


def _section(section: Section) -> dict[str, Any]:
    return {
        "tables": [_table(name, summary) for name, summary in section.tables.items()],
        "figures": {caption: _address(svg, "image/svg+xml") for caption, svg in images(section.figures, "svg").items()},
    }


def to_html(document: Document) -> str:
    """It loads nothing, and runs no script."""
    sections = {name: _section(section) for name, section in document.sections.items()}
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files("covadjust.report").joinpath("page.html").read_text("utf-8"))
    return template.render(document=document, sections=sections, indent=INDENT)
