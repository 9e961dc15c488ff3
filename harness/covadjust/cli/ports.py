"""`covadjust compare`, `record`, `check` and `port`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from covadjust.errors import InputError
from covadjust.ports.scripts import compare_scripts
from covadjust.ports.settings import read_settings
from covadjust.ports.sources import existing

if TYPE_CHECKING:
    from covadjust.ports.verdict import Verdict

Script = Annotated[Path, Argument(help="The R script: .R, .Rmd, .qmd or .ipynb.", show_default=False)]
Golden = Annotated[Path | None, Option(help="The golden file; by default SCRIPT.golden.json beside the R script.")]
Config = Annotated[Path | None, Option(help="The settings; by default covadjust.toml beside the script.")]
Timeout = Annotated[float, Option(min=0, help="Seconds that each script may take.")]
Reports = Annotated[list[Path] | None, Option(help="Also write a .html, .json or JUnit .xml file. Repeatable.")]


def _check_reports(paths: list[Path] | None) -> None:
    for path in paths or []:
        if path.suffix not in (".html", ".json", ".xml") or not path.parent.is_dir() or path.is_dir():
            raise InputError(f"--report {path} must end in .html, .json or .xml, in a folder that exists.")


def _deliver(verdict: "Verdict", reports: list[Path] | None) -> None:
    print(verdict)
    for path in reports or []:
        from covadjust.data.atomic import save
        from covadjust.report.verdicts import BY_SUFFIX

        save(path, BY_SUFFIX[path.suffix](verdict).encode())
    raise Exit(verdict.status)


def compare(
    r_script: Script,
    python_script: Annotated[Path, Argument(help="Its Python port: .py, .ipynb, .qmd or .Rmd.", show_default=False)],
    replay: Annotated[bool, Option("--replay", help="Use the golden file in place of R.")] = False,
    strict: Annotated[bool, Option("--strict", help="Also fail on printed values that have no counterpart.")] = False,
    report: Reports = None,
    golden: Golden = None,
    config: Config = None,
    timeout: Timeout = 3600,
) -> None:
    """Run an R script and its Python port, check each of R's results, and say why they differ."""
    _check_reports(report)
    verdict = compare_scripts(
        r_script, python_script, replay=replay, strict=strict, golden=golden, config=config, timeout=timeout
    )
    _deliver(verdict, report)


def check(
    script: Annotated[Path, Argument(help="An R or Python script or notebook.", show_default=False)],
    report: Reports = None,
    config: Config = None,
    timeout: Timeout = 3600,
) -> None:
    """Run one script, make its fits and tests again in the other language, and say where either is wrong."""
    from covadjust.ports.refitting.checking import check_script

    _check_reports(report)
    _deliver(check_script(script, config=config, timeout=timeout), report)


def port(
    r_script: Script,
    out: Annotated[Path, Option(help="The Python file to write.", show_default=False)],
    force: Annotated[bool, Option("--force", help="Overwrite the files of an earlier port.")] = False,
    timeout: Timeout = 3600,
) -> None:
    """Write the first draft of an R script's port, with its data checkpoints, golden file and test."""
    from covadjust.ports.refitting.porting import port_script

    print(port_script(r_script, out, force=force, timeout=timeout))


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
    from covadjust.ports.record import golden as files

    r_script = existing(r_script)
    golden = golden or files.golden_path(r_script)
    stored = files.record(r_script, golden, read_settings(config, r_script), keep_rows, force, timeout)
    print(f"Wrote {golden}, with row-level data." if keep_rows else f"Wrote {golden}.")
    for how, names in files.contents(stored).items():
        print(f"{how}: {', '.join(names)}")
