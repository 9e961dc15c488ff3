"""A report's parts in their order, whatever its format."""

import hashlib
import platform
import re
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from covadjust import __version__
from covadjust.diagnostics.differences import Balance
from covadjust.errors import Warned
from covadjust.report.analysis import Analysis
from covadjust.report.contents import BALANCE, DETAILS, ESTIMATES, SECTIONS, Figures
from covadjust.report.methods import in_words
from covadjust.results.result import Summary

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "matplotlib")


@dataclass
class Section:
    """Tables by name, then figures by caption."""

    tables: dict[str, Summary] = field(default_factory=dict)
    figures: Figures = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Document:
    """What a page, a Word document and a LaTeX file all hold."""

    title: str
    answer: str
    warnings: list[str]
    sections: dict[str, Section]
    paragraphs: list[str]  # of the methods
    sources: list[str]
    provenance: dict[str, str]
    command: str = ""


def _versions() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return f"covadjust {__version__}, Python {platform.python_version()}, {libraries}"


def _seed(analysis: Analysis) -> str:
    """A result states the seed that it drew for itself."""
    if not analysis.is_random:
        return "None: nothing here is random."
    if analysis.options.get("seed") is not None:
        return str(analysis.options["seed"])
    if analysis.methods[0].seeded:
        return "R's set.seed(i) for replicate i, as in Luijken et al. (2022)."
    seeds = re.findall(r"seed (\d+)", " ".join(map(repr, [analysis.result, *analysis.contents.effects.values()])))
    return ", ".join(dict.fromkeys(seeds)) or "See the notes of the estimates."


def _provenance(analysis: Analysis, source: Path | None) -> dict[str, str]:
    data = f"{analysis.columns.size:,} rows, passed in Python"
    if source is not None:
        with source.open("rb") as file:
            data = f"{source.name}, SHA-256 {hashlib.file_digest(file, 'sha256').hexdigest()}"
    return {"Data": data, "Seed": _seed(analysis), "Versions": _versions()}


def _is_warning(note: str, warnings: list[str]) -> bool:
    """A note may give a warning under its method's name."""
    return note.endswith(tuple(warnings))


def _sections(analysis: Analysis, warnings: list[str]) -> dict[str, Section]:
    contents = analysis.contents
    missing = {"missing": analysis.table("missing")} if len(analysis.described.missing) else {}
    sections = {
        "Rows": Section({"rows": analysis.flow()} | missing),
        "Characteristics": Section({"characteristics": analysis.table("characteristics")}),
        **{name: Section(figures=dict(contents.figures.get(name, {}))) for name in SECTIONS},
    }
    if not isinstance(analysis.result, Balance):
        has_main_table = "results" in contents.tables
        own = analysis.table("estimates")
        notes = tuple(note for note in own.notes if not _is_warning(note, warnings))  # those are at the top
        sections[DETAILS if has_main_table else ESTIMATES].tables["estimates"] = replace(own, notes=notes)
    for name in contents.tables:
        section = contents.sections.get(name, BALANCE if name == "balance" else DETAILS)
        if section is not None:
            sections[section].tables[name] = analysis.table(name)
    return {name: section for name, section in sections.items() if section.tables or section.figures}


def _distinct(warnings: list[str]) -> list[str]:
    """A warning that was given again under its subgroup's name counts once."""
    once = list(dict.fromkeys(warnings))
    return [text for text in once if not any(other.endswith(f": {text}") for other in once)]


def _title(analysis: Analysis) -> str:
    if analysis.outcome is None:
        return analysis.table("estimates").title
    outcome = analysis.label(analysis.outcome)
    if "horizon" in analysis.options:
        outcome = f"the time to {analysis.timed_event}"
    return f"Effect of {analysis.label(analysis.exposure)} on {outcome}"


def document_of(analysis: Analysis, warnings: list[str], source: Path | None = None, command: str = "") -> Document:
    """`source` is the data's file. `warnings` is read last, so it may still grow while the tables are made."""
    sections = _sections(analysis, warnings)
    paragraphs, sources = in_words(analysis)
    return Document(
        title=_title(analysis),
        answer=analysis.contents.answer(),
        warnings=_distinct(warnings),
        sections=sections,
        paragraphs=paragraphs,
        sources=sources,
        provenance=_provenance(analysis, source),
        command=command,
    )


def bare_document(summary: Summary) -> Document:
    """For a result that does not know its data, such as one that `pool` made."""
    warnings = [str(note) for note in summary.notes if isinstance(note, Warned)]
    sections = {ESTIMATES: Section({"estimates": summary})}
    return Document(summary.title, "", warnings, sections, [], [], {"Versions": _versions()})
