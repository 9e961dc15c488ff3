"""The SciPy calls that may give one of R's tests. Where R chooses a form by the data, each is offered."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.ports.adapters.of_scipy import PAIRED
from covadjust.ports.records import HypothesisTest
from covadjust.ports.refitting.calls import KnownValues, PythonCall
from covadjust.ports.refitting.model_calls import Specification, data_of

_EXACT, _ASYMPTOTIC = {"method": "exact"}, {"method": "asymptotic"}
# By the start of R's name for a test: SciPy's function, and the options to try.
_ON_SAMPLES: dict[str, tuple[str, list[dict[str, Any]]]] = {
    "Welch Two Sample t-test": ("ttest_ind", [{"equal_var": False}]),
    "Two Sample t-test": ("ttest_ind", [{}]),
    "Paired t-test": ("ttest_rel", [{}]),
    "One Sample t-test": ("ttest_1samp", [{}]),
    "Wilcoxon rank sum exact": ("mannwhitneyu", [_EXACT]),
    "Wilcoxon rank sum": ("mannwhitneyu", [_ASYMPTOTIC, _ASYMPTOTIC | {"use_continuity": False}]),
    "Wilcoxon signed rank exact": ("wilcoxon", [_EXACT]),
    "Wilcoxon signed rank": ("wilcoxon", [_ASYMPTOTIC | {"correction": True}, _ASYMPTOTIC]),
    "Pearson's product-moment": ("pearsonr", [{}]),
    "Spearman's rank": ("spearmanr", [{}]),
    "Kendall's rank": ("kendalltau", [_ASYMPTOTIC, _EXACT]),
    "Kruskal-Wallis": ("kruskal", [{}]),
    "Shapiro-Wilk": ("shapiro", [{}]),
    "Bartlett": ("bartlett", [{}]),
    "One-way analysis of means": ("f_oneway", [{}, {"equal_var": False}]),
    "Exact two-sample Kolmogorov": ("ks_2samp", [_EXACT]),
}
_ON_COUNTS: dict[str, tuple[str, list[dict[str, Any]]]] = {
    "Pearson's Chi-squared test": ("chi2_contingency", [{}, {"correction": False}]),
    "Fisher's Exact Test": ("fisher_exact", [{}]),
    "2-sample test for equality of proportions": ("chi2_contingency", [{}, {"correction": False}]),
}


def _samples(function: str, specification: Specification) -> tuple[Any, ...]:
    vectors = [pd.Series(np.ravel(sample)) for sample in specification["samples"]]
    names = ["x", "y"] if len(vectors) <= 2 else [f"group{k + 1}" for k in range(len(vectors))]
    if function in PAIRED:
        frame = pd.DataFrame(dict(zip(names, vectors, strict=False))).dropna().reset_index(drop=True)
    else:
        complete = (vector.dropna().reset_index(drop=True) for vector in vectors)
        frame = pd.DataFrame(dict(zip(names, complete, strict=False)))
    data = data_of(frame, specification, "It has a column for each sample.", is_shared=False)
    samples = tuple(KnownValues(data, name) for name in frame)
    return (*samples, specification["null"]) if function == "ttest_1samp" else samples


def counts_of(specification: Specification) -> Floats:
    """A test's table. `prop.test` has made one of successes and failures out of its first argument."""
    counts = specification.get("counts")
    return np.asarray(specification["samples"][0] if counts is None else counts)


def _counts(specification: Specification) -> tuple[Any, ...]:
    """Counts are data too, and may be small, so they stay out of the code."""
    frame = pd.DataFrame(counts_of(specification)).rename(columns=lambda k: f"column{k + 1}")
    return (data_of(frame, specification, "It is a table of counts.", is_shared=False),)


def scipy_calls(test: HypothesisTest, specification: Specification) -> Iterator[PythonCall]:
    """None for a test that SciPy lacks."""
    side = (specification.get("alternative") or "two.sided").replace(".", "-")
    sided = {} if side == "two-sided" else {"alternative": side}
    if specification.get("successes") is not None:
        successes, trials = map(int, specification["successes"])
        yield PythonCall("stats.binomtest", (successes, trials, specification["null"]), sided)
    if test.name == "Chi-squared test for given probabilities":
        columns = {"observed": specification["counts"], "expected": specification["expected"]}
        data = data_of(pd.DataFrame(columns), specification, is_shared=False)
        yield PythonCall("stats.chisquare", (KnownValues(data, "observed"), KnownValues(data, "expected")))
    has_data = specification.get("samples") or specification.get("counts") is not None
    for start, (function, forms) in (_ON_SAMPLES | _ON_COUNTS).items():
        if has_data and test.name.strip().startswith(start):
            arguments = _counts(specification) if start in _ON_COUNTS else _samples(function, specification)
            for options in forms:
                yield PythonCall(f"stats.{function}", arguments, options | sided)
