"""The built-in studies, by name."""

from collections.abc import Callable
from functools import partial

from covadjust.errors import InputError, check_count, suggestion
from covadjust.simulation.studies import defaults, feedback, lefebvre, luijken, spertus
from covadjust.simulation.study import Study

STUDIES: dict[str, Callable[..., Study]] = {
    **{f"lefebvre-{number}": partial(lefebvre.study, number) for number in (1, 2, 3)},
    "luijken-1": luijken.experiment_1,
    "luijken-2": luijken.experiment_2,
    "spertus": spertus.study,
    "bpsa-feedback": feedback.study,
    "random-designs": defaults.study,
}


def builtin(name: str, n_boot: int | None = None) -> Study:
    """A study from the papers: "lefebvre-1", "-2" or "-3", "luijken-1" or "-2", "spertus" or "bpsa-feedback".

    "random-designs" is our own study of the default intervals.

    `n_boot` sets the bootstrap behind the weighting estimators' intervals in Lefebvre's studies: by default the
    paper's 1,000 replicates, and with 0 none. The other studies have no bootstrap.

    >>> from covadjust.simulation import builtin
    >>> len(builtin("luijken-2").scenarios)
    3960
    """
    if name not in STUDIES:
        raise InputError(f"There is no built-in study '{name}'. {suggestion(name, STUDIES)}")
    if n_boot is None or (n_boot == 0 and not name.startswith("lefebvre")):
        return STUDIES[name]()
    if not name.startswith("lefebvre"):
        raise InputError(f"{name} has no bootstrap. Leave out n_boot.")
    check_count("n_boot (unless 0)", n_boot or 2, 2, 10_000_000)
    return STUDIES[name](n_boot)
