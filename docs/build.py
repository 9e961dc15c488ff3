"""Write docs/api.md from the docstrings: `make docs`."""

import dataclasses
import inspect
import re
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import covadjust as ca
from covadjust.results.result import Result, Summary

HEAD = """# API reference

`make docs` builds this page from the docstrings. After `import covadjust as ca`, each function and result is `ca.NAME`.
Every result has `tidy()`, a DataFrame, and `summary()`; it shows well in a notebook, and pickles.
"""


def signature(name: str, function: Any) -> str:
    """Without types, which the docstrings give in words."""
    found = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return name + re.sub(r"<[^<>]*>", "...", str(inspect.Signature(parameters)))


def entry(name: str, value: Any) -> str:
    """A public function or class, with its example as a block of code."""
    text, prompt, example = (inspect.getdoc(value) or "").partition(">>>")
    parts = [f"### {name}", f"`{signature(f'ca.{name}', value)}`", text.strip(), f"```pycon\n{prompt}{example}\n```"]
    returned = getattr(value, "__annotations__", {}).get("return")
    results = [kind.__name__ for kind in get_args(returned) or [returned] if _is_result(kind)]
    if results:
        links = [f"[{kind}](#{kind.lower()}-result)" for kind in results]
        parts.insert(3, f"Returns {' or '.join(links)}.")
    return "\n\n".join([*parts, members(value)] if isinstance(value, type) else parts).strip()


def members(kind: type) -> str:
    """A list of the public methods and properties that a class adds."""
    lines = []
    for owner in (base for base in kind.__mro__ if base is kind or not issubclass(base, Result)):
        for name, member in vars(owner).items():
            is_property = isinstance(member, property | cached_property)
            if not name.startswith("_") and (is_property or inspect.isfunction(member)) and member.__doc__:
                shown = name if is_property else signature(name, member)
                lines.append(f"- `{shown}`: {' '.join(member.__doc__.split())}")
    return "\n".join(lines)


def result(kind: type) -> str:
    """A result's description, fields and members."""
    parts = [f"### {kind.__name__} result", inspect.getdoc(kind) or ""]
    if bases := [base.__name__ for base in kind.__bases__ if issubclass(base, Result) and base is not Result]:
        parts += [f"It has all that [{base}](#{base.lower()}-result) has." for base in bases]
    declared = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    fields = [f.name for f in declared if f.name in inspect.get_annotations(kind) and f.name[0] != "_"]
    parts.append(f"Fields: {', '.join(f'`{name}`' for name in fields)}." if fields else "")
    return "\n\n".join(filter(None, [*parts, members(kind)]))


def descendants(kind: type) -> set[type]:
    """Of the package's own classes."""
    children = [child for child in kind.__subclasses__() if child.__module__.startswith("covadjust.")]
    return set(children).union(*map(descendants, children))


def _is_result(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Result | Summary)


def page() -> str:
    """The whole reference."""
    public = {name: getattr(ca, name) for name in sorted(ca.__all__, key=str.lower)}
    errors = {name: value for name, value in public.items() if isinstance(value, type) and issubclass(value, Exception)}
    calls = {name: value for name, value in public.items() if name not in errors and not _is_result(value)}
    results = sorted({Summary, Result, *descendants(Result)}, key=lambda kind: kind.__name__)
    parts = [HEAD.strip(), " · ".join(f"[{name}](#{name.lower()})" for name in calls), "## Functions"]
    parts += [*(entry(*item) for item in calls.items()), "## Results", *map(result, results), "## Errors and warnings"]
    parts.append("\n".join(f"- `{name}`: {inspect.getdoc(value)}" for name, value in errors.items()))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
