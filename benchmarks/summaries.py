"""`effect`, subgroups, Table 1, balance under given weights, E-values, pooling and survey designs."""

from timing import cpu_time  # isort: skip

import numpy as np

import covadjust as ca
from averaging import roles
from inputs import SEED
from tasks import Task, in_r, r_peer

SETS = 5


def _tableone(given):
    from tableone import TableOne  # here, so that the other tables run without it

    binary = [name for name in given.covariates if given.data[name].nunique() == 2]
    options = {"categorical": binary, "groupby": "a", "pval": True, "smd": True}
    return cpu_time(lambda: TableOne(given.data, given.covariates, **options))[0], None


def _sets(given):
    """A fifth of one covariate is imputed."""
    is_lost = np.random.default_rng(SEED).random(len(given.data)) < 0.2
    return ca.impute(given.data.assign(x1=given.data["x1"].mask(is_lost)), SETS, 2, seed=1)


def _fits(given):
    sets = _sets(given)
    return [ca.glm(given.formula("z"), sets.complete(k)) for k in range(SETS)]


def _with_design(given):
    rng, n = np.random.default_rng(SEED), len(given.data)
    return given.data.assign(stratum=rng.integers(10, size=n), psu=rng.integers(3, size=n))


def _effect_tasks():
    yield Task(
        "`effect`, a continuous outcome",
        lambda d: ca.effect(*roles(d)).tidy(),
        {"lm, marginaleffects": r_peer("standardized_by_arm")},
        in_peers_form=lambda d: ca.effect(*roles(d), by_arm=True).tidy()["estimate"],
    )
    yield Task(
        "`ipw` in two subgroups",
        lambda d: ca.ipw(*roles(d), by="x3").tidy()["estimate"],
        {"glm, svyglm": r_peer("survey_ipw_by", by="x3")},
    )
    yield Task("`e_value`", lambda result: result.e_value(), {}, lambda d: ca.ipw(*roles(d, "y")))


def _table_tasks():
    yield Task(
        "`characteristics`, laid out",
        lambda d: ca.characteristics(d.data, "a", d.covariates).summary(),
        {"tableone": _tableone},
    )
    yield Task(
        "`balance` under given weights",
        lambda d: ca.balance(d.data, "a", d.covariates, "w").tidy()["smd_after"],
        {"cobalt": r_peer("cobalt_balance")},
        close=1e-9,
    )


def _data_tasks():
    yield Task(
        f"`pool`, {SETS} fits",
        lambda fits: ca.pool(fits).tidy().loc["a", "se"],
        {"mice::pool": lambda d: in_r("mice_pool", data=_sets(d).long(), formula=d.formula("z"))},
        _fits,
        close=1e-9,
    )
    yield Task(
        f"`imputed_sets`, {SETS} sets",
        lambda long: len(ca.imputed_sets(long)),
        {"mice::as.mids": lambda d: in_r("mice_sets", data=_sets(d).long())},
        lambda d: _sets(d).long(),
    )
    yield Task(
        "`survey`",
        lambda data: ca.survey(data, "w", "stratum", "psu").degrees_of_freedom,
        {"svydesign": lambda d: in_r("survey_design", data=_with_design(d))},
        _with_design,
    )


def sizes():
    for task in (*_effect_tasks(), *_table_tasks(), *_data_tasks()):
        task.by_size()
