"""An analysis's methods in words, with their sources."""

from covadjust.analysis import descriptions
from covadjust.analysis.sources import cited_in
from covadjust.effects.subgroups import SubgroupEffect
from covadjust.inference.comparison import EffectComparison
from covadjust.report.analysis import Analysis

_MEASURES = {
    "RD": "RD is the difference in risk, or in mean outcome",
    "RR": "RR is their ratio",
    "OR": "OR is the marginal odds ratio",
    "mRR": "mRR is the marginal ratio of risks or means",
    "mRD": "mRD is the marginal difference in means",
    "cOR": "cOR is the odds ratio conditional on the other terms of the outcome model",
    "cRR": "cRR is the ratio conditional on the covariates",
    "cRD": "cRD is the difference conditional on the covariates",
}
_ASSUMPTIONS = (
    "An estimate is causal only if the covariates include all confounders and nothing that the exposure affects, if "
    "each kind of row could have had each exposure, and if neither the models nor the loss of incomplete rows distort "
    "it. The data alone cannot show that (Hernán and Robins 2020)."
)


def _question(analysis: Analysis) -> str:
    described = analysis.described
    roles = f"The exposure was {analysis.exposure}"
    if analysis.outcome:
        roles += f", and the outcome {analysis.outcome}"
    return (
        f"{roles}. The covariates were {', '.join(described.terms) or 'none'}. "
        f"The analysis used the {described.used.sum():,} of {len(described.used):,} rows that had all of these."
    )


def _key(analysis: Analysis) -> str:
    """What the rows of the estimates mean."""
    measures = {str(row).split(" ")[0] for row in analysis.table("estimates").table.index}
    meanings = [words for measure, words in _MEASURES.items() if measure in measures]
    return f" {'; '.join(meanings)}." if meanings else ""


def in_words(analysis: Analysis) -> tuple[list[str], list[str]]:
    """Paragraphs, and the sources that they cite."""
    paragraphs, result = [_question(analysis)], analysis.result
    for method in analysis.methods:
        own = result.results.get(method.name, result) if isinstance(result, EffectComparison) else result
        if isinstance(own, SubgroupEffect):
            first = next(iter(own.results.values()))
            paragraphs.append(f"{method.describe(analysis.options, first)} {descriptions.subgroups(own)}")
        else:
            paragraphs.append(method.describe(analysis.options, own))
    if analysis.outcome:
        paragraphs[-1] += _key(analysis)
    if analysis.contents.balance_words:
        paragraphs.append(analysis.contents.balance_words)
    if analysis.outcome:
        paragraphs.append(_ASSUMPTIONS)
    return paragraphs, cited_in(paragraphs)
