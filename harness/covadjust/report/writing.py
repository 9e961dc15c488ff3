"""Write a report in the format that its file's suffix names."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from covadjust.data.atomic import save
from covadjust.errors import InputError, check_fraction
from covadjust.inference.effect import Effect
from covadjust.report.document import Document, bare_document, document_of
from covadjust.report.figures import images
from covadjust.report.page import to_html
from covadjust.report.recall import analysis_of
from covadjust.results.latex import literal
from covadjust.results.result import Result
from covadjust.results.word import WordDocument

NO_WARNINGS = "There were no warnings."
_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=15mm]{geometry}
\usepackage{array,booktabs,longtable}
\begin{document}"""


def _page(document: Document) -> bytes:
    return to_html(document).encode("utf-8", "replace")


def _closing(document: Document) -> dict[str, list[str]]:
    """The last parts, which are all text."""
    reproducing = [f"{name}: {value}" for name, value in document.provenance.items()]
    if document.command:
        reproducing.append(f"Command: {document.command}")
    parts = {"Methods": document.paragraphs, "References": document.sources, "Reproducing": reproducing}
    return {heading: texts for heading, texts in parts.items() if texts}


def _opening(document: Document) -> list[str]:
    warnings = [f"Warning: {warning}" for warning in document.warnings] or [NO_WARNINGS]
    return [text for text in (document.answer, *warnings) if text]


def _word(document: Document) -> bytes:
    word = WordDocument()
    word.heading(document.title, 0)
    word.paragraphs(_opening(document))
    for name, section in document.sections.items():
        word.heading(name, 1)
        for summary in section.tables.values():
            word.table(summary.for_paper())
        for caption, png in images(section.figures, "png").items():
            word.picture(png, caption)
    for heading, texts in _closing(document).items():
        word.heading(heading, 1)
        word.paragraphs(texts)
    return word.content()


def _latex(document: Document) -> bytes:
    """One file, and so without the figures."""
    blocks = [_PREAMBLE, rf"\section*{{{literal(document.title)}}}", *map(literal, _opening(document))]
    blocks += [summary.to_latex() for section in document.sections.values() for summary in section.tables.values()]
    for heading, texts in _closing(document).items():
        blocks += [rf"\section*{{{heading}}}", *map(literal, texts)]
    return "\n\n".join([*blocks, "\\end{document}\n"]).encode("utf-8", "replace")


_WRITERS = {".html": _page, ".htm": _page, ".docx": _word, ".tex": _latex}


def check_path(path: Path, name: str) -> None:
    """Refuse, before any work is done, a path that is mistyped. `name` is that of its argument."""
    if path.suffix.lower() not in _WRITERS or not path.expanduser().parent.is_dir() or path.is_dir():
        raise InputError(f"{name} {path} must end in .html, .docx or .tex, in a folder that exists.")


def write_report(path: Path, document: Document) -> None:
    """All of the file or none."""
    save(path, _WRITERS[path.suffix.lower()](document))


def report_result(result: Result, path: str | PathLike[str], alpha: float, labels: Mapping[str, str] | None) -> None:
    """`Result.report`."""
    if not isinstance(path, str | PathLike):
        raise InputError(f"path must be a file's name, such as 'report.html'; got {type(path).__name__}.")
    check_path(Path(path), "The path")
    check_fraction("alpha", alpha)
    origin = getattr(result, "_origin", None)
    if origin is not None and getattr(origin.arguments.get("fit"), "imputed", True) is not None:  # not pooled by hand
        document = document_of(analysis_of(result, origin, alpha, labels), list(origin.warnings))
    else:
        document = bare_document(result.summary(alpha) if isinstance(result, Effect) else result.summary())
    write_report(Path(path), document)
