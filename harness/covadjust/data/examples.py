"""Example data. `fixtures/README.md` gives their sources and licences."""

import json

import pandas as pd

from covadjust.data.shipped import FIXTURES


def load_fixture(name: str) -> pd.DataFrame:
    """`fixtures/<name>.csv`, with the factors that the `.levels.json` beside it declares."""
    path = FIXTURES / f"{name}.csv"
    declared = path.with_suffix(".levels.json")
    factors = json.loads(declared.read_text("utf-8")) if declared.exists() else {}
    types = {column: pd.CategoricalDtype(spec["levels"], spec["ordered"]) for column, spec in factors.items()}
    return pd.read_csv(path, dtype=types, keep_default_na=False, na_values=["NA"])


def load_cabg() -> pd.DataFrame:
    """Synthetic bypass surgery data behind Table 1 of Luijken et al. (2022): 2,266 rows, 60 strokes.

    Made with Mariella Gregorich's generator in KLuijken/CI_CovSel (CC BY 4.0).

    >>> import covadjust as ca
    >>> ca.load_cabg().shape
    (2266, 25)
    """
    return load_fixture("data/cabg")


def load_cohort() -> pd.DataFrame:
    """A synthetic cohort of 800 patients with cancer, of whom the sicker were more often `treated`.

    They are followed for `years` (or whole `months`) until they `died` or were censored; `fate` gives the cause.

    >>> import covadjust as ca
    >>> ca.load_cohort()["fate"].cat.categories.tolist()
    ['censored', 'cancer', 'other']
    """
    return load_fixture("data/cohort")


def load_nhefs() -> pd.DataFrame:
    """The NHANES I Epidemiologic Follow-up Study, as used by Hernan and Robins (2020): 1,629 smokers.

    >>> import covadjust as ca
    >>> int(ca.load_nhefs()["qsmk"].sum())
    428
    """
    return load_fixture("data/nhefs")
