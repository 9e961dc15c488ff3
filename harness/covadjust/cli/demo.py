"""`covadjust demo`."""

from typer import Exit

import covadjust as ca
from covadjust.cli.options import DIFFERS

# Table 1 of Luijken et al. (2022): the estimate and its limits; and RCB and RMSDR from the text.
_PUBLISHED = {
    "cOR full": "4.48 (2.10, 10.01)",
    "cOR selected (invalid)": "3.83 (1.99, 7.77)",
    "cOR selected": "3.83 (2.10, 11.25)",
    "mRR full": "3.68 (2.02, 7.09)",
    "mRR selected (invalid)": "3.24 (1.87, 6.19)",
    "mRR selected": "3.24 (1.93, 7.17)",
}
_PUBLISHED_STABILITY = (
    "Published: cOR -1.3% (the size agrees with ours, the sign does not) and 1.06; mRR -2.6% and 1.07."
)


def demo() -> None:
    """Reproduce Table 1 of Luijken et al. (2022) from the shipped CABG data, and check it against R."""
    from covadjust.parity.validation import run_cases, select_cases
    from covadjust.results.result import Summary

    fit = ca.flic("Postoperative.stroke ~ .", ca.load_cabg())
    summary = ca.bootstrap_selection(fit, "CT", n_jobs=-1).summary(method="percentile", invalid=True)
    ours = [f"{row.estimate:.2f} ({row.lower:.2f}, {row.upper:.2f})" for row in summary.table.itertuples()]
    table = summary.table.assign(ours=ours, published=_PUBLISHED)[["ours", "published", "interval"]]
    print(Summary(summary.title, table, (*summary.notes[:3], _PUBLISHED_STABILITY, *summary.notes[3:])))
    print("\nAgainst R's logistf, replayed from golden files:")
    verdicts = set()
    for outcome in run_cases(select_cases(["*/cabg"])):
        detail = outcome.error or f"{outcome.values} values, largest relative error {outcome.largest_error:.0e}"
        print(f"  {outcome.case.name} {outcome.verdict}: {detail}")
        verdicts.add(outcome.verdict)
    raise Exit(0 if verdicts == {"agrees"} and ours == list(_PUBLISHED.values()) else DIFFERS)
