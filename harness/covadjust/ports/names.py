"""One spelling for what R, patsy, formulaic and pandas each name in their own way."""

import re
from functools import lru_cache

_SYNONYMS = {
    "estimate": ["coef", "coefficient", "params", "posteriormean"],
    "se": ["stderror", "stderr", "bse", "standarddeviation"],
    "statistic": ["zvalue", "tvalue", "z", "t", "fvalue", "f", "lrt", "chisq", "scaleddev"],
    "p": ["pvalue", "pvalues", "pr>z", "pr>t", "pr>f", "pr>chi", "p>z", "p>t"],
    "lower": ["25%", "0025", "conflow", "cilower"],
    "upper": ["975%", "0975", "confhigh", "ciupper"],
    "dfresid": ["residdf", "resdf"],
    "ssr": ["rss"],
}
_COLUMNS = {other: name for name, others in _SYNONYMS.items() for other in others}
_FACTOR_CALL = re.compile(r"^(?:C|Q|factor|as\.factor|relevel|ordered)\((.*)\)")


def variable_key(name: str) -> str:
    """`fit.ps` and `fit_ps` are one name, as are the columns `body mass` and `body.mass`."""
    return re.sub(r"\W|_", "_", name)


def _part(part: str) -> str:
    while match := _FACTOR_CALL.match(part):
        inner = re.split(r",(?![^(]*\))", match[1])[0]
        part = inner + part[match.end() :]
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
