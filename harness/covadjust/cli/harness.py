"""`covadjust validate` and `covadjust doctor`."""

from collections import Counter
from contextlib import nullcontext
from typing import Annotated

from typer import Argument, Exit, Option

from covadjust.cli.options import COULD_NOT_RUN, DIFFERS


def validate(
    cases: Annotated[list[str] | None, Argument(help="Groups or patterns, such as firth or 'glm/*HC3'.")] = None,
    live: Annotated[bool, Option("--live", help="Also ask R, and check it against the golden files.")] = False,
    record: Annotated[bool, Option("--record", help="Have R write the golden files anew.")] = False,
) -> None:
    """Print the parity table: our results against R's, replayed from golden files."""
    from covadjust.parity.validation import run_cases, select_cases
    from covadjust.rbridge.session import RSession

    chosen, verdicts, tolerances = select_cases(cases or []), Counter[str](), set()
    width = max(len(case.name) for case in chosen)
    print(f"{'case':<{width}}  values  largest error  verdict")
    with RSession() if live or record else nullcontext() as session:
        for outcome in run_cases(chosen, session, record):
            tolerances |= {check.tolerance for check in outcome.checks}
            remark = f": {outcome.case.difference}" if outcome.verdict.startswith("R ") else ""
            if outcome.lacking:
                remark += f" (replayed only: R lacks {', '.join(outcome.lacking)})"
            figures = f"{outcome.values:>6}  {outcome.largest_error:>13.1e}"
            print(f"{outcome.case.name:<{width}}  {figures}  {outcome.verdict}{remark}")
            for line in [outcome.error] if outcome.comparison is None else outcome.comparison.failures():
                print(f"    {line}")
            verdicts[outcome.verdict] += 1
    print("\nTolerances, on the relative error unless they say otherwise:")
    for limit, reason in sorted((tolerance.limit, tolerance.reason) for tolerance in tolerances):
        print(f"  {limit:g}: {reason}")
    print(
        f"\n{len(chosen)} cases: {verdicts['agrees']} agree with R, {verdicts['DIFFERS']} differ, {verdicts['ERROR']} "
        f"could not be checked. In the others we give the right answer or refuse, where R is wrong "
        f"({verdicts['R is wrong']}), fails ({verdicts['R fails']}) or is imprecise ({verdicts['R is imprecise']})."
    )
    if verdicts["ERROR"]:
        raise Exit(COULD_NOT_RUN)
    raise Exit(DIFFERS if verdicts["DIFFERS"] else 0)


def doctor() -> None:
    """Say what of R is there, and how to get the rest."""
    import platform
    from importlib.metadata import version

    from covadjust.parity.doctor import examine

    libraries = ", ".join(f"{name} {version(name)}" for name in ("covadjust", "numpy", "pandas", "numba"))
    print(f"Python {platform.python_version()}, {libraries}")
    for part in (parts := examine()):
        print(f"{'found  ' if part.found else 'missing'}  {part.name}: {part.detail}")
    if not all(part.found for part in parts):
        print("Fitting and `covadjust validate` need no R. Only cross-validation and --live do.")
