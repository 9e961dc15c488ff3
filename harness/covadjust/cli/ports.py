"""`covadjust compare` and `covadjust record`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from covadjust.errors import InputError, RError, RUnavailableError
from covadjust.ports.python_side import existing, started
from covadjust.ports.settings import read_settings

Script = Annotated[Path, Argument(help="The R script.", show_default=False)]
Golden = Annotated[Path | None, Option(help="The golden file; by default SCRIPT.golden.json beside the R script.")]
Config = Annotated[Path | None, Option(help="The settings; by default covadjust.toml beside the R script.")]
Timeout = Annotated[float, Option(min=0, help="Seconds that each script may take.")]


def compare(
    r_script: Script,
    python_script: Annotated[Path, Argument(help="Its Python port.", show_default=False)],
    replay: Annotated[bool, Option("--replay", help="Use the golden file in place of R.")] = False,
    report: Annotated[
        list[Path] | None, Option(help="Also write a .html, .json or JUnit .xml file. Repeatable.")
    ] = None,
    golden: Golden = None,
    config: Config = None,
    timeout: Timeout = 3600,
) -> None:
    """Run an R script and its Python port, compare their variables, and say why they differ."""
    r_script, python_script = existing(r_script), existing(python_script)
    settings = read_settings(config, r_script)
    for path in report or []:
        if path.suffix not in (".html", ".json", ".xml") or not path.parent.is_dir():
            raise InputError(f"--report {path} must end in .html, .json or .xml, in a folder that exists.")
    r = None
    if not replay:  # R goes first, since the two scripts may write the same files
        from covadjust.ports.objects import Variables
        from covadjust.ports.r_side import execute

        try:
            r = execute(r_script, None, settings.r_converters, timeout).variables
        except RUnavailableError as error:
            raise RUnavailableError(f"{error}\nOr use --replay, with a golden file from `covadjust record`.") from None
        except RError as error:
            r = Variables()
            r.stopped = f"an unknown line: {error}"
    with started(python_script, settings.python_converters, timeout) as (running, wait):
        from covadjust.ports import r_side
        from covadjust.ports.pairing import compare_variables
        from covadjust.report.verdicts import BY_SUFFIX

        r = r_side.replay(r_script, golden or r_side.golden_path(r_script)) if r is None else r
        if running():  # a diagnosis may need the engine, which can load while the script runs
            import covadjust.models.penalized  # noqa: F401
        python = wait()
    sides = ((r_script, r), (python_script, python))
    stopped = tuple(f"{script.name} stopped: {side.stopped}" for script, side in sides if side.stopped)
    verdict = compare_variables(r, python, settings, stopped)
    print(verdict)
    for path in report or []:
        path.write_text(BY_SUFFIX[path.suffix](verdict), "utf-8")
    raise Exit(verdict.status)


def record(
    r_script: Script,
    keep_rows: Annotated[
        bool, Option("--keep-rows", help="Store row-level data too. Never for patients' data.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Overwrite a damaged or newer golden file.")] = False,
    golden: Golden = None,
    config: Config = None,
    timeout: Timeout = 3600,
) -> None:
    """Run an R script and write its golden file, so that `compare --replay` needs no R."""
    from covadjust.ports import r_side
    from covadjust.ports.objects import Aggregates, Skipped

    r_script = existing(r_script)
    golden = golden or r_side.golden_path(r_script)
    stored = r_side.record(r_script, golden, keep_rows, force, read_settings(config, r_script).r_converters, timeout)
    print(f"Wrote {golden}" + (", with row-level data." if keep_rows else "."))
    labels = {Aggregates: "As aggregates", Skipped: "Not stored"}
    for label in ("Stored", *labels.values()):
        if names := [name for name, value in stored.items() if labels.get(type(value), "Stored") == label]:
            print(f"{label}: {', '.join(names)}")
