"""`covadjust compare` and `covadjust record`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from covadjust.errors import InputError
from covadjust.ports.scripts import compare_scripts
from covadjust.ports.settings import read_settings
from covadjust.ports.sources import existing

Script = Annotated[Path, Argument(help="The R script: .R, .Rmd, .qmd or .ipynb.", show_default=False)]
Golden = Annotated[Path | None, Option(help="The golden file; by default SCRIPT.golden.json beside the R script.")]
Config = Annotated[Path | None, Option(help="The settings; by default covadjust.toml beside the R script.")]
Timeout = Annotated[float, Option(min=0, help="Seconds that each script may take.")]


def compare(
    r_script: Script,
    python_script: Annotated[Path, Argument(help="Its Python port: .py, .ipynb, .qmd or .Rmd.", show_default=False)],
    replay: Annotated[bool, Option("--replay", help="Use the golden file in place of R.")] = False,
    strict: Annotated[bool, Option("--strict", help="Also fail on printed values that have no counterpart.")] = False,
    report: Annotated[
        list[Path] | None, Option(help="Also write a .html, .json or JUnit .xml file. Repeatable.")
    ] = None,
    golden: Golden = None,
    config: Config = None,
    timeout: Timeout = 3600,
) -> None:
    """Run an R script and its Python port, check each of R's results, and say why they differ."""
    for path in report or []:
        if path.suffix not in (".html", ".json", ".xml") or not path.parent.is_dir():
            raise InputError(f"--report {path} must end in .html, .json or .xml, in a folder that exists.")
    verdict = compare_scripts(
        r_script, python_script, replay=replay, strict=strict, golden=golden, config=config, timeout=timeout
    )
    print(verdict)
    for path in report or []:
        from covadjust.report.verdicts import BY_SUFFIX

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
    from covadjust.ports.record import golden as files

    r_script = existing(r_script)
    golden = golden or files.golden_path(r_script)
    stored = files.record(r_script, golden, read_settings(config, r_script), keep_rows, force, timeout)
    print(f"Wrote {golden}, with row-level data." if keep_rows else f"Wrote {golden}.")
    for how, names in files.contents(stored).items():
        print(f"{how}: {', '.join(names)}")
