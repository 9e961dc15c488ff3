"""`published`: a built-in study's results beside its paper's."""

from collections.abc import Callable

import pandas as pd

from covadjust.errors import InputError, check_choice
from covadjust.simulation.comparisons import bayes, lefebvre, luijken
from covadjust.simulation.comparisons.agreement import PUBLISHED, Agreement
from covadjust.simulation.comparisons.coverage import DesignCoverage
from covadjust.simulation.result import Simulation

_COMPARISONS: dict[str, Callable[[pd.DataFrame], Agreement | DesignCoverage]] = {
    **{f"lefebvre-{number}": lefebvre.agreement for number in (1, 2, 3)},
    "luijken-1": luijken.experiment_1,
    "luijken-2": luijken.experiment_2,
    "spertus": bayes.spertus,
    "bpsa-feedback": bayes.feedback,
    "random-designs": DesignCoverage,
}


def recorded(name: str) -> pd.DataFrame:
    """The summaries of a study's runs that ship with the package."""
    paths = sorted((PUBLISHED / "recorded").glob(f"{name}*.csv*"))
    return pd.concat(map(pd.read_csv, paths), ignore_index=True)


def published(study: str | Simulation) -> Agreement | DesignCoverage:
    """A run of a built-in study beside the paper's figures; or, given a study's name, our recorded run of it.

    Both sides have Monte Carlo error, so a cell is judged by the error of the difference. The study
    "random-designs" has no paper, and gives each default's coverage over its designs.

    >>> from covadjust.simulation import published
    >>> cells = published("lefebvre-3").tidy().set_index(["n", "estimator", "measure"])
    >>> cells.loc[(200, "om_ma", "bias"), ["ours", "published"]].round(1).tolist()
    [0.1, 0.1]
    """
    name = study.manifest.study if isinstance(study, Simulation) else study
    check_choice("study", name, _COMPARISONS)
    table = study.tidy() if isinstance(study, Simulation) else recorded(name)
    if name != "random-designs" and (table["reps"] == 0).any():  # there a method runs only in some designs
        raise InputError("Some scenarios have no estimates yet. Finish the run, then compare it.")
    return _COMPARISONS[name](table)
