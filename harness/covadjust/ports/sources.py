"""Scripts and notebooks as chunks of code with their places."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covadjust.errors import InputError

CHECKPOINTS_SUFFIX = "_checkpoints"  # of the folder in which `port` saves the models' data
_FORMATS = {".r": "script", ".py": "script", ".rmd": "markdown", ".qmd": "markdown", ".ipynb": "cells"}
_DATA_FILE = re.compile(r"\.(csv|tsv|txt|xlsx?|ods|parquet|dta|sav|sas7bdat|xpt|rds|rda|rdata)$", re.IGNORECASE)
_CHUNK = re.compile(r"^([\t >]*)(`{3,})\s*\{(\w+)([ ,].*)?\}\s*\n((?s:.*?))^[\t >]*\2\s*$", re.MULTILINE)
_HEADER_OPTION = re.compile(r"\b(eval|error)\s*=\s*([TF])(?:RUE|ALSE)?\b")


@dataclass(frozen=True)
class CodeChunk:
    """A cell or a chunk. `first_line` is its place in the file, or 1 where lines count from the cell's top."""

    code: str
    place: str
    first_line: int = 1
    goes_on: bool = False  # after an error in it


def existing(path: str | os.PathLike[str]) -> Path:
    """A file's absolute path."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A script is given by its path, such as 'analysis.R'; got a {type(path).__name__}.")
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    return Path(path).resolve()


def is_source(name: str) -> bool:
    """Whether a file of this name is a script or a notebook."""
    return Path(name).suffix.lower() in _FORMATS


def is_data_file(name: str | os.PathLike[str]) -> bool:
    """Whether a file of this name holds a table."""
    return bool(_DATA_FILE.search(os.fspath(name)))


def format_of(path: Path, language: str) -> str:
    """One of "script", "markdown" and "cells"."""
    suffix = path.suffix.lower()
    if suffix not in _FORMATS or suffix == (".py" if language == "R" else ".r"):
        own = ".R" if language == "R" else ".py"
        raise InputError(
            f"{path.name} cannot be the {language} side, which is a {own}, .Rmd, .qmd or .ipynb file. "
            "Give the R file first, and then the Python file."
        )
    return _FORMATS[suffix]


def language_of(path: Path) -> str:
    """ "R" or "Python". A notebook with chunks of both is R's, as knitr would have it."""
    suffix = path.suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"{path.name} is no script. Give a .R, .py, .Rmd, .qmd or .ipynb file.")
    if _FORMATS[suffix] == "markdown":
        return "R" if any(chunk[3].lower() == "r" for chunk in _CHUNK.finditer(_text(path))) else "Python"
    if suffix == ".ipynb":
        return "R" if _read_notebook(path)[0].lower() == "r" else "Python"
    return "R" if suffix == ".r" else "Python"


def _yaml(text: str, path: Path, place: str) -> dict[str, Any]:
    import yaml

    try:
        found = yaml.load(text, yaml.BaseLoader)  # gives text alone, and builds no object from a tag
    except yaml.YAMLError as error:
        raise InputError(f"The options in {place} of {path.name} cannot be read. Mend their YAML: {error}") from None
    return found if isinstance(found, dict) else {}


def _switches(options: Any) -> dict[str, bool]:
    if not isinstance(options, dict):
        return {}
    return {name: str(options[name]).lower() not in ("false", "no") for name in ("eval", "error") if name in options}


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace")


def code_of(path: Path) -> str:
    """What its author wrote. A Jupyter notebook also holds output, which may show the data."""
    if path.suffix.lower() == ".ipynb":
        return "\n".join(chunk.code for chunk in notebook_cells(path, ""))
    return _text(path)


def chunk_defaults(path: Path) -> dict[str, bool]:
    """What Quarto's header says of `eval` and `error` for all chunks."""
    header = re.match(r"\s*---\s*\n(.*?)\n---", _text(path), re.DOTALL)
    if not header or "execute:" not in header[1]:
        return {}
    return _switches(_yaml(header[1], path, "the header").get("execute"))


def python_chunks(path: Path) -> list[CodeChunk]:
    """The Python chunks of a .qmd or .Rmd file that are to be run."""
    text = _text(path)
    defaults = {"eval": True, "error": False} | chunk_defaults(path)
    chunks = []
    for number, match in enumerate(_CHUNK.finditer(text), 1):
        indent, _, language, header, body = match.groups("")
        if language != "python":
            continue
        lines = [line.removeprefix(indent) for line in body.split("\n")]
        commented = "\n".join(line[2:] for line in lines if line.startswith("#|"))
        options = defaults | {name: value == "T" for name, value in _HEADER_OPTION.findall(header)}
        options |= _switches(_yaml(commented, path, f"chunk {number}"))
        if options["eval"]:
            first_line = text.count("\n", 0, match.start(5)) + 1
            chunks.append(CodeChunk("\n".join(lines), f"chunk {number}", first_line, options["error"]))
    if not chunks:
        raise InputError(f"{path.name} has no Python chunk to run. Give the R file first, and then the Python file.")
    return chunks


def _read_notebook(path: Path) -> tuple[str, list[CodeChunk]]:
    """Its language, if it states one, and its cells."""
    chunks = []
    try:
        notebook = json.loads(_text(path))
        own_language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "").strip()
        for number, cell in enumerate(notebook["cells"], 1):
            tags = cell.get("metadata", {}).get("tags", [])
            if cell["cell_type"] == "code" and "skip-execution" not in tags:
                chunks.append(CodeChunk("".join(cell["source"]), f"cell {number}", goes_on="raises-exception" in tags))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"The notebook {path.name} is damaged, or older than version 4 ({type(error).__name__}: {error}). "
            "Restore it, or open and save it in Jupyter."
        ) from None
    return own_language, chunks


def notebook_cells(path: Path, language: str) -> list[CodeChunk]:
    """The code cells of a Jupyter notebook that are to be run. Cells are numbered from the top, text included."""
    own_language, chunks = _read_notebook(path)
    if own_language and not own_language.lower().startswith(language.lower()):
        raise InputError(f"{path.name} is a notebook in {own_language}. Give the R file first, then the Python file.")
    return chunks
