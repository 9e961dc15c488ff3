"""SciPy's tests, and the other ways to call each that may give R's answer."""

import inspect
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from covadjust.ports.adapters.general import floats, several_tests
from covadjust.ports.capture.hooks import WatchedCall
from covadjust.ports.records import FitRecord, HypothesisTest, Several, Variant

_MOST_CELLS = 1_000_000  # of the samples that a test takes along for diagnosis
# What these call the statistic is what R calls the estimate.
_ESTIMATES = ("pearsonr", "spearmanr", "kendalltau", "pointbiserialr", "binomtest")
# Theirs is another statistic than R's: the sample odds ratio, the lesser rank sum, or a normal deviate.
_OTHER_STATISTIC = ("fisher_exact", "wilcoxon", "ranksums", "logrank")
_BY_CLASS = {"PearsonRResult": "pearsonr", "BinomTestResult": "binomtest", "WilcoxonResult": "wilcoxon"}
_RANK_METHODS = ({"method": "exact"}, {"method": "asymptotic"})
_ALTERNATIVES = [("alternative", {"alternative": side}) for side in ("two-sided", "less", "greater")]
# By function: causes, each with the options that would undo it.
_OPTIONS: dict[str, list[tuple[str, dict[str, Any]]]] = {
    "ttest_ind": [("welch", {"equal_var": True}), ("welch", {"equal_var": False})],
    "ttest_ind_from_stats": [("welch", {"equal_var": True}), ("welch", {"equal_var": False})],
    "f_oneway": [("welch", {"equal_var": True}), ("welch", {"equal_var": False})],
    "chi2_contingency": [("yates", {"correction": True}), ("yates", {"correction": False})],
    "mannwhitneyu": [
        ("yates", {"use_continuity": True}),
        ("yates", {"use_continuity": False}),
        *(("exact-test", method) for method in _RANK_METHODS),
    ],
    "wilcoxon": [
        ("yates", {"correction": True}),
        ("yates", {"correction": False}),
        ("exact-test", {"method": "exact"}),
        ("exact-test", {"method": "asymptotic", "correction": True}),
    ],
    "kendalltau": [("exact-test", method) for method in _RANK_METHODS],
    "ks_2samp": [("exact-test", {"method": "exact"}), ("exact-test", {"method": "asymp"})],
    "levene": [("test-choice", {"center": "mean"}), ("test-choice", {"center": "median"})],
}
_SIBLINGS = {
    "ttest_ind": "ttest_rel",
    "ttest_rel": "ttest_ind",
    "pearsonr": "spearmanr",
    "spearmanr": "pearsonr",
    "mannwhitneyu": "wilcoxon",
    "wilcoxon": "mannwhitneyu",
    "ranksums": "mannwhitneyu",
    "chi2_contingency": "fisher_exact",
    "fisher_exact": "chi2_contingency",
}
PAIRED = ("ttest_rel", "wilcoxon", "pearsonr", "spearmanr", "kendalltau")


def _record(result: Any, name: str) -> Any:
    if name == "tukey_hsd":
        upper = np.triu_indices(len(result.pvalue), 1)
        return several_tests(zip(*upper, strict=True), result.pvalue[upper])
    if np.size(result.pvalue) > 1:
        return several_tests(range(1, np.size(result.pvalue) + 1), result.pvalue)
    test = HypothesisTest(name, floats(result.pvalue)[0])
    if name in _ESTIMATES:
        test.estimate = floats(result.statistic)
    elif name not in _OTHER_STATISTIC:
        test.statistic = floats(result.statistic)[0]
    degrees = getattr(result, "df", getattr(result, "dof", None))
    test.df = None if degrees is None else floats(degrees)
    return test


def _called(name: str, samples: tuple[Any, ...], options: dict[str, Any], r: Any) -> Any:
    from scipy import stats

    return _record(getattr(stats, name)(*samples, **options), name)


def _complete(name: str, samples: tuple[Any, ...]) -> tuple[Any, ...]:
    """Without missing values, which R leaves out and SciPy passes on."""
    vectors = [np.asarray(sample, dtype=float) for sample in samples]
    if name in PAIRED:
        known = ~np.isnan(vectors).any(axis=0)
        return tuple(vector[known] for vector in vectors)
    return tuple(vector[~np.isnan(vector)] if vector.ndim == 1 else vector for vector in vectors)


def _without_missing(name: str, samples: tuple[Any, ...], options: dict[str, Any], r: Any) -> Any:
    return _called(name, _complete(name, samples), options, r)


def _on_rs_samples(name: str, samples: tuple[Any, ...], options: dict[str, Any], r: HypothesisTest) -> Any:
    theirs = r.samples
    if name == "binomtest":
        return _called(name, (*map(int, theirs), *samples[2:]), options, r)
    return _called(name, (*_complete(name, tuple(theirs)), *samples[len(theirs) :]), options, r)


def _variants(name: str, call: WatchedCall) -> list[Variant]:
    samples = tuple(np.array(sample) if np.ndim(sample) else sample for sample in call.arguments)
    if sum(np.size(sample) for sample in samples) > _MOST_CELLS or any(map(callable, samples)):
        return []
    options = call.options
    changes = _OPTIONS.get(name, [])
    if "alternative" in inspect.signature(call.function).parameters:
        changes = changes + _ALTERNATIVES
    remakes = []
    for cause, change in changes:
        words = ", ".join(f"{option}={value!r}" for option, value in change.items())
        remakes.append((cause, f"with {words}", partial(_called, name, samples, options | change)))
    remakes.append(("missing-values", "without missing values", partial(_without_missing, name, samples, options)))
    if len(samples) == 2:
        remakes.append(("swapped-arms", "with the samples swapped", partial(_called, name, samples[::-1], options)))
    if sibling := _SIBLINGS.get(name):
        remakes.append(("test-choice", f"with {sibling}", partial(_called, sibling, samples, {})))
    sizes = " and ".join(f"{np.size(sample):,}" for sample in samples if np.ndim(sample) == 1)
    words = f"on R's data, in place of its own {sizes} values" if sizes else "on R's data"
    remakes.append(("other-data", words, partial(_on_rs_samples, name, samples, options)))
    return [Variant(*remake) for remake in remakes]


def _line(result: Any) -> Several:
    coef, se = floats([result.intercept, result.slope]), floats([result.intercept_stderr, result.stderr])
    test = HypothesisTest("pearsonr", float(result.pvalue), estimate=floats(result.rvalue))
    return Several(
        [FitRecord(["(Intercept)", "slope"], coef, se, method="glm", family="gaussian", link="identity"), test]
    )


def from_scipy(result: Any, call: WatchedCall | None, rows: bool) -> Any:
    """Without its call, a result's class does not always say which test it is. Then only its p-value counts."""
    if not hasattr(result, "pvalue"):
        return None
    kind = type(result).__name__
    if kind == "LinregressResult":
        return _line(result)
    name = call.function.__name__ if call else _BY_CLASS.get(kind, kind)
    record = _record(result, name)
    if isinstance(record, Several):
        return record
    if name == "SignificanceResult":
        return replace(record, statistic=None)
    if call and rows:
        record.variants = _variants(name, call)
    if call and name in ("ttest_1samp", "ttest_ind") and len(call.arguments) >= 2 and not call.options.get("trim"):
        samples = call.arguments[: 1 if name == "ttest_1samp" else 2]
        record.estimate = floats([np.nanmean(np.asarray(sample, dtype=float)) for sample in samples])
    return record
