"""`covadjust demo`."""

from typer import Exit

import covadjust as ca
from covadjust.cli.options import DIFFERS


def demo() -> None:
    """Analyse the shipped CABG data, and check the result against R's."""
    from covadjust.reference.validation import select_cases

    print(ca.flic("Postoperative.stroke ~ .", ca.load_cabg()).summary(exponentiate=True))
    comparison = select_cases(["firth/cabg"])[0].check()
    print(f"\n{comparison}")
    raise Exit(0 if comparison.ok else DIFFERS)
