"""`covadjust simulate`."""

import re
import runpy
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from covadjust.errors import InputError, listing

if TYPE_CHECKING:
    from covadjust.simulation import Study

_PICK, _WHERE = "Scenarios", "Where it runs"
_STUDY = (
    "lefebvre-1, -2 or -3, luijken-1 or -2, spertus, bpsa-feedback or random-designs; "
    "or your own, as FILE.py or FILE.py:NAME."
)


def _from_file(path: Path, name: str | None) -> "Study":
    """The file is not imported, so its functions travel to the workers by value."""
    from covadjust.simulation import Study

    if not path.is_file():
        raise InputError(f"There is no file '{path}'.")
    sys.path.insert(0, str(path.resolve().parent))
    found = {key: value for key, value in runpy.run_path(str(path)).items() if isinstance(value, Study)}
    if name in found or (name is None and len(found) == 1):
        return found[name or next(iter(found))]
    advice = (
        f"Name one of {listing(found)}, as in {path}:{next(iter(found))}." if found else "Assign one to a variable."
    )
    raise InputError(f"'{path}' has no {f'Study named {name!r}' if name else 'single Study'}. {advice}")


def _value(text: str, known: list[Any]) -> Any:
    """The scenarios' own value that some text stands for."""
    named = {str(value): value for value in known}
    try:
        return named[text] if text in named else float(text)
    except ValueError:
        return text


def _pick(study: "Study", conditions: list[str]) -> "Study":
    wanted: dict[str, list[Any]] = {}
    for condition in conditions:
        name, equals, texts = condition.partition("=")
        if not equals:
            raise InputError(f"--where takes a column and its values, as in --where n=200,500; got '{condition}'.")
        known = [scenario.get(name) for scenario in study.scenarios]
        wanted.setdefault(name, []).extend(_value(t, known) for t in ([texts] if texts in known else texts.split(",")))
    return study.where(**wanted)


def simulate(
    study: Annotated[str, Argument(help=_STUDY, show_default=False)],
    out: Annotated[Path, Option(help="The folder for the replicates and summary.csv. A run resumes there.")],
    reps: Annotated[int | None, Option(help="Replicates of each scenario; by default the study's own.")] = None,
    seed: Annotated[int, Option(help="With the scenario and the replicate, it fixes every random number.")] = 1,
    n_boot: Annotated[int | None, Option(help="Bootstrap replicates in Lefebvre's studies: 1,000; 0 for none.")] = None,
    n: Annotated[
        list[str] | None, Option(help="Sample sizes, apart or joined by commas.", rich_help_panel=_PICK)
    ] = None,
    where: Annotated[list[str] | None, Option(help="COLUMN=VALUE,VALUE. Repeatable.", rich_help_panel=_PICK)] = None,
    sample: Annotated[int | None, Option(help="Run so many, drawn at random.", rich_help_panel=_PICK)] = None,
    by: Annotated[
        str | None, Option(help="Columns, joined by commas, to sample within.", rich_help_panel=_PICK)
    ] = None,
    n_jobs: Annotated[int, Option(help="Local processes; -1 for all cores.", rich_help_panel=_WHERE)] = -1,
    scheduler: Annotated[str | None, Option(help="A Dask scheduler's address.", rich_help_panel=_WHERE)] = None,
    shard: Annotated[str | None, Option(help="i/n: the i-th part of a job array of n.", rich_help_panel=_WHERE)] = None,
    verify: Annotated[
        bool, Option(help="Before resuming, check that the study still gives the stored numbers.")
    ] = True,
    progress: Annotated[bool | None, Option(help="Show a bar; by default only on a terminal.")] = None,
) -> None:
    """Run a simulation study, write OUT/summary.csv, and print the results beside any published ones."""
    from covadjust import simulation
    from covadjust.data.atomic import replacing
    from covadjust.report.tables import to_csv

    own, part = re.fullmatch(r"(.*\.py)(?::(\w+))?", study), re.fullmatch(r"(\d+)/(\d+)", shard or "")
    if shard is not None and not part:
        raise InputError(f"--shard takes a number and a count, as in --shard 2/10; got '{shard}'.")
    if by is not None and sample is None:
        raise InputError("--by says where --sample draws. Give --sample too.")
    if own and n_boot is not None:
        raise InputError("--n-boot applies to built-in studies only. Set it in your own study's file.")
    chosen = _from_file(Path(own[1]), own[2]) if own else simulation.builtin(study, n_boot)
    chosen = _pick(chosen, [*(f"n={sizes}" for sizes in n or ()), *(where or ())])
    if sample is not None:
        chosen = chosen.sample(sample, by.split(",") if by else (), seed)
    pair = (int(part[1]), int(part[2])) if part else None
    result = simulation.simulate(
        chosen, reps, seed, out, n_jobs=n_jobs, scheduler=scheduler, shard=pair, verify=verify, progress=progress
    )
    if not result.complete:
        print(f"Shard {shard} is done. The last to finish writes {out / 'summary.csv'}.")
        return
    table = result.tidy()
    with replacing(out / "summary.csv") as file:
        file.write(f"{to_csv(table.set_index(table.columns[0]))}\n".encode())
    is_coverage_study = study == "random-designs"  # whose methods each run only in some designs
    if not is_coverage_study:
        print(result.summary(), end="\n\n")
    if is_coverage_study or (not own and table["reps"].all()):
        print(simulation.published(result), end="\n\n")
    print(f"Wrote {out / 'summary.csv'}")
