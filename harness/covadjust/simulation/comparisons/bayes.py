"""The Bayesian propensity studies. Their designs are ours, so the sources' claims are checked, not their figures."""

import numpy as np
import pandas as pd

from covadjust.simulation.comparisons.agreement import PUBLISHED, Agreement

_PRIORS = ("student_t", "horseshoe", "bart")
_ESTIMATES = {"psa": -0.31, "joint": -0.21}  # of the log odds ratio, in Table 1 of McCandless et al.


def spertus(table: pd.DataFrame) -> Agreement:
    """The orderings of the slides' table."""
    own = table.set_index("estimator")
    slides = pd.read_csv(PUBLISHED / "spertus.csv", index_col="estimator")
    both = {"ours": own[slides.columns], "published": slides.reindex(own.index)}
    cells = pd.DataFrame({name: part.melt(ignore_index=False)["value"].to_numpy() for name, part in both.items()})
    cells.insert(0, "measure", slides.columns.repeat(len(own)))
    cells.insert(0, "estimator", np.tile(own.index, len(slides.columns)))
    claims = {
        f"{prior}_integrated {words} than {prior}_mean": bool(
            own.loc[f"{prior}_integrated", measure] > own.loc[f"{prior}_mean", measure]
        )
        for measure, words in (("width", "is wider"), ("coverage", "covers more"))
        for prior in _PRIORS
    }
    claims["student_t_integrated is the widest of the slides' methods"] = (
        own.loc[slides.index, "width"].idxmax() == "student_t_integrated"
    )
    note = "The design is ours, so only the orderings compare."
    title = "The simulation of Spertus and Normand (2017)"
    return Agreement(title, ["estimator"], cells.assign(error=np.nan, digits=3), (note,), claims)


def feedback(table: pd.DataFrame) -> Agreement:
    """The mean log odds ratio, beside the paper's estimates from its one cohort."""
    own = table[table["estimand"] == "log_cOR"].set_index(["risk", "estimator"])
    cells = (own["truth"] + own["bias"]).rename("ours").reset_index().assign(measure="log_cOR")
    cells["published"] = cells["estimator"].map(_ESTIMATES).where(cells["risk"] == "covariates")
    # An odds ratio given the score is not that given the covariates, so bias is judged on the risk difference.
    difference = table[table["estimand"] == "RD"].set_index(["risk", "estimator"])
    score = difference["bias"] / difference["bias_mcse"]
    claims = {}
    if "covariates" in own.index:
        claims = {
            "with risk by covariates, the joint model's RD is biased toward 0": bool(score["covariates", "joint"] > 3),
            "with risk by covariates, the cut model's RD is not biased": bool(abs(score["covariates", "cut"]) <= 3),
        }
    note = "The paper's are estimates from one real cohort. A bias is one of more than 3 Monte Carlo errors."
    title = "BPSA against PSA, as in McCandless et al. (2009)"
    return Agreement(title, ["risk", "estimator"], cells.assign(error=np.nan, digits=3), (note,), claims)
