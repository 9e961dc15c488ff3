"""One spelling for what R, patsy, formulaic and pandas each name in their own way."""

import re
from functools import lru_cache

_SYNONYMS = {
    "estimate": "coef coefs coefficient params est beta posteriormean emmean",
    "ratio": "or oddsratio hr hazardratio rr riskratio irr expcoef",
    "se": "stderror stderr standarderror bse standarddeviation secoef",
    "statistic": "zvalue tvalue z t fvalue f lrt chisq scaleddev zratio tratio wald",
    "p": "pvalue pvalues pval pr>z pr>t pr>f pr>chi pr>chisq pr>w p>z p>t",
    "lower": "25% 0025 conflow cilower cilow lowercl asymplcl lcl lo low ll lwr lowerci",
    "upper": "975% 0975 confhigh ciupper cihigh uppercl asympucl ucl hi high ul upr upperci",
    "dfresid": "residdf resdf dfresidual",
    "ssr": "rss",
    "sd": "std",
    "n": "count freq size nobs",
    "median": "50%",
}
RESULT_HEADINGS = ("estimate", "ratio", "se", "statistic", "p", "lower", "upper")
_COLUMNS = {other: name for name, others in _SYNONYMS.items() for other in others.split()}
_FACTOR_CALL = re.compile(r"^(?:C|Q|factor|as\.factor|relevel|ordered)\((.*)\)")


def variable_key(name: str) -> str:
    """`fit.ps` and `fit_ps` are one name, as are the columns `body mass` and `body.mass`."""
    return re.sub(r"\W|_", "_", name)


def _part(part: str) -> str:
    while match := _FACTOR_CALL.match(part):
        inner = re.split(r",(?![^(]*\))", match[1])[0]
        part = inner + part[match.end() :]
    part = re.sub(r"\b(?:np\.|numpy\.)?power\((\w+), ?(\d)\)", r"I(\1^\2)", part)
    part = re.sub(r"\bI\((\w+) ?\* ?\1\)", r"I(\1^2)", part)
    part = re.sub(r"\[T\.|\b(?:np|numpy|splines)[.:]+", "", part).replace("**", "^")
    return re.sub(r"(?<=\d)\.0\]", "", part)


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """`C(x)[T.b]` is `xb`, `const` is `(Intercept)`, and the order in an interaction does not matter."""
    parts = (re.sub(r"[\s\[\]()`'\"._|]", "", _part(part)).casefold() for part in re.split(r"(?<!:):(?!:)", label))
    key = ":".join(sorted(parts))
    return "intercept" if key == "const" else key


def column_key(label: str) -> str:
    """As `label_key`, and also the usual headings of result tables."""
    key = label_key(label).replace("-", "")
    return _COLUMNS.get(key, key)


def outcome_key(formula: str) -> str:
    """The first variable on the left of a formula."""
    names = re.findall(r"[^\W\d][\w.]*+(?!\s*\()", formula.partition("~")[0])
    return label_key(names[0]) if names else ""
