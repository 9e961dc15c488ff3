import numpy as np
import pytest

import covadjust as ca
import survival_stress

COHORT = ca.load_cohort()[:150]
AS_TEXT = COHORT.assign(fate=COHORT["fate"].astype(str), vital=np.where(COHORT["died"], "dead", "alive"))
IN_WARDS = ca.load_cohort().assign(ward=lambda data: data.groupby("died").cumcount().mod(65).astype("category"))
RESULTS = {
    "cox": lambda: ca.cox("Surv(entry, months, died) ~ treated * age + strata(stage) + cluster(site)", COHORT),
    "zero weights": lambda: ca.cox("Surv(months, vital) ~ smoker", AS_TEXT, COHORT["count"] - 1),
    "many levels": lambda: ca.cox("Surv(entry, months, died) ~ treated + ward + strata(stage)", IN_WARDS, "weight"),
    "selected": lambda: ca.backward(ca.cox("Surv(months, died) ~ age + weight + strata(stage)", COHORT)).fit,
    "firth": lambda: ca.cox("Surv(months, fate) ~ treated", AS_TEXT, firth=True, cause="other"),
    "curves": lambda: ca.kaplan_meier("Surv(entry, months, died) ~ treated", COHORT, "weight"),
    "risks": lambda: ca.kaplan_meier("Surv(months, fate) ~ treated", AS_TEXT),
    "ipw": lambda: ca.ipw(COHORT, "Surv(months, died)", "treated", "age", horizon=24, censoring_covariates="age"),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_users_result_is_cross_validated(r, name):
    ca.cross_validate(RESULTS[name](), session=r).assert_ok()


def test_hard_problems_agree_with_r_or_the_referee_confirms_ours(r):
    """A sample. tests/statistical runs 1,200."""
    assert survival_stress.tally(r, range(1, 16))["cox", survival_stress.AGREE] > 7
