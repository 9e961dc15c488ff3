"""`port_script`: write the first draft of a port, with its checkpoints, golden file, settings and test."""

import glob
import os
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from covadjust.errors import InputError, RError, listing
from covadjust.ports.record.golden import golden_path, store
from covadjust.ports.records import NOT_STORED, Capture, Variables, parts_of
from covadjust.ports.refitting.calls import literal
from covadjust.ports.refitting.checking import run_with_specifications
from covadjust.ports.refitting.drafting import Draft, why_not_ported
from covadjust.ports.refitting.remaking import Remaker
from covadjust.ports.settings import Settings, own_settings_path, read_settings
from covadjust.ports.sources import CHECKPOINTS_SUFFIX, existing, format_of

_TEST = '''"""The port against R: pytest replays R's golden file, and pytest --r=live asks R."""


def test_the_port_agrees_with_r(compare_port):
    compare_port({r}, {python})
'''


@dataclass(frozen=True, repr=False)
class DraftedPort:
    """The `files` that `port_script` wrote, its `checkpoints`, and what it left, each with the reason."""

    files: tuple[Path, ...]
    checkpoints: tuple[Path, ...]
    ported: int
    not_ported: tuple[tuple[str, str], ...]
    not_stored: tuple[str, ...]  # ported results that the golden file withholds

    def __repr__(self) -> str:
        lines = [f"{self.ported} of {self.ported + len(self.not_ported)} R results ported."]
        lines += [f"Wrote {os.path.relpath(path)}" for path in self.files]
        if self.checkpoints:
            lines.append(
                f"Wrote {os.path.relpath(self.checkpoints[0].parent)}. Checkpoints hold rows of your data. "
                "A .gitignore there keeps them out of git, so the test runs elsewhere only once you replace them."
            )
        lines += [f"Not ported: {name}. {why}" for name, why in self.not_ported]
        if self.not_stored:
            lines.append(
                f"The golden file withholds {listing(self.not_stored)}, which may show subjects' values. "
                "Only a live comparison checks those, unless you [[store]] them and record again."
            )
        return "\n".join(lines)


def _name_of(capture: Capture, group: Container[Capture], run: Variables, stored: Variables) -> str:
    """By its call, which outlasts edits, unless the golden file masks that or a place outside `group` has the same."""
    others = [other for other in run.captured("result") if other not in group]
    is_stored = capture.code and any(own.code == capture.code for own in stored.captures)
    is_telling = is_stored and not any(capture.code in (other.code, other.label) for other in others)
    return literal(glob.escape(capture.code if is_telling else capture.place or capture.label))


def _settings_text(left: dict[Capture, str], withheld: list[Capture], run: Variables, stored: Variables) -> str:
    entries = ["# What the port does not hold yet. Remove an entry when you have ported it.\n"]
    for capture, why in left.items():
        entries.append(f"[[ignore]]\nname = {_name_of(capture, left, run, stored)}\nreason = {literal(why)}\n")
    for capture in withheld:
        reason = "it may show subjects' values, so only a live comparison checks it"
        name = _name_of(capture, withheld, run, stored)
        entries.append(f'[[accept]]\nname = {name}\ncause = "not-stored"\nreason = "{reason}"\n')
    return "\n".join(entries)


def _withheld(run: Variables, stored: Variables) -> list[Capture]:
    pairs = zip(run.captured("result"), stored.captured("result"), strict=True)
    return [capture for capture, own in pairs if any(NOT_STORED in parts_of(value) for value in own.values)]


def _write_checkpoints(draft: Draft, folder: Path) -> tuple[Path, ...]:
    if not draft.checkpoints:
        return ()
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("# These files hold rows of data.\n*\n", "utf-8")
    for name, checkpoint in draft.checkpoints.items():
        checkpoint.frame.to_parquet(folder / name)
    return tuple(folder / name for name in draft.checkpoints)


def port_script(
    script: str | os.PathLike[str], out: str | os.PathLike[str], *, force: bool = False, timeout: float = 3600
) -> DraftedPort:
    """Run an R script or notebook, and write Python that gives its fits and tests: `covadjust port`.

    Data steps are not translated: the port reads each model's data from a Parquet checkpoint, which holds rows. Only
    calls that gave R's numbers are written, and the rest is listed. Without `force` no file is overwritten.

    >>> import covadjust as ca
    >>> print(ca.port_script("analysis.R", "analysis.py"))  # doctest: +SKIP
    """
    path, out = existing(script), Path(out).absolute()
    format_of(path, "R")
    if out.suffix != ".py" or not out.parent.is_dir():
        raise InputError(f"The port {out} must end in .py, in a folder that exists.")
    folder = out.with_name(f"{out.stem}{CHECKPOINTS_SUFFIX}")
    golden, own_settings, test = golden_path(path), own_settings_path(path), out.with_name(f"test_{out.name}")
    present = [target.name for target in (out, test, golden, own_settings, folder) if target.exists()]
    if present and not force:
        raise InputError(f"Nothing was written, since there is already {listing(present)}. Move it, or add --force.")

    settings = read_settings(None, path)
    run = run_with_specifications(path, settings, timeout)
    variables = run.variables
    if variables.stopped:
        raise RError(f"{path.name} stopped at {variables.stopped}\nNothing was written.")
    remaker = Remaker(variables, Settings())
    draft = Draft(variables, remaker.by_place)
    text = draft.text(path.name, folder.name)
    # A reason may quote the data, so the settings, which are committed beside the golden file, give only its kind.
    left = {capture: f"not ported: {why_not_ported(own)}" for capture, own in draft.left.items()}
    left |= dict.fromkeys(variables.captured("written"), "not ported: a written table")

    stored = store(run, golden, settings)
    withheld = [capture for capture in _withheld(variables, stored) if capture not in left]
    checkpoints = _write_checkpoints(draft, folder)
    out.write_text(text, "utf-8")
    relative = Path(os.path.relpath(path, out.parent)).as_posix()
    test.write_text(_TEST.format(r=literal(relative), python=literal(out.name)), "utf-8")
    own_settings.write_text(_settings_text(left, withheld, variables, stored), "utf-8")

    reasons = [(f"{own.label} ({own.place})", finding.detail) for own, finding in draft.left.items()]
    reasons += [(f"{own.code} ({own.place})", "It is a written table.") for own in variables.captured("written")]
    ported = len(remaker.by_place) - len(draft.left)
    return DraftedPort(
        (out, test, golden, own_settings), checkpoints, ported, tuple(reasons), tuple(own.label for own in withheld)
    )
