"""Which text a golden file may hold, and what stands in for the rest.

A word is safe if the script itself has it, or R's packages print it. A word of the data is stored as a digest, keyed by
the contents of the data files: only who has those files can tell what it stands for. Any other word is withheld.
"""

import glob
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from covadjust.ports.columns import tables_in
from covadjust.ports.sources import code_of, is_source

WITHHELD = "?"
MOST_LEVELS = 30  # of a column whose values are groups, and not identifiers
_FEW_LEVELS = 10
_ROWS_OF_A_GROUP = 20  # on average, where there are more levels than those few
_WORD = re.compile(r"[^\W_]+")
_DIGEST = re.compile(r"<([0-9a-f]{12})>")
_PRINTED_BY_R = """
    Intercept TRUE FALSE NA NaN Inf L Q C V X x y z t F p n N df Df Pr P W value Value values Estimate estimate Std std
    Error error SE se statistic term conf low high lower upper Lower Upper lwr upr fit CL LCL UCL asymp ratio emmean
    contrast Min Max Mean Median Qu st nd rd s mean sd Sum Sq Chi Chisq Freq Var exp coef Deviance deviance AIC BIC
    logLik nobs r squared adj sigma residual Residuals null all labels omega RD best criterion percentile basic normal
    bca test Test of One Two Sample sample Welch Paired Pearson Fisher Exact exact for Count Data with Yates continuity
    correction Wilcoxon rank sum signed Kruskal Wallis Shapiro Wilk normality product moment correlation Spearman
    Kendall rho tau binomial proportions Log Kolmogorov Smirnov McNemar given probabilities in group line chunk cell
    called from I log factor as ns bs poly scale Surv survival time at risk events formula data family
"""


def key_of(files: list[Path]) -> bytes:
    """From the contents of the data files. It differs from the hashes that the golden file shows."""
    digest = hashlib.blake2b(person=b"covadjust words")
    for content in sorted(path.read_bytes().replace(b"\r\n", b"\n") for path in files if not is_source(path.name)):
        digest.update(content)
    return digest.digest()


def _digest(word: str, key: bytes) -> str:
    return hashlib.blake2b(word.encode(errors="replace"), digest_size=6, key=key).hexdigest()


def are_groups(levels: int, rows: int) -> bool:
    """Whether a column's levels are groups of subjects. Many small ones may be subjects, each with several rows."""
    return levels <= _FEW_LEVELS or levels <= min(MOST_LEVELS, rows / _ROWS_OF_A_GROUP)


def _words_of_groups(tables: Iterable[pd.DataFrame]) -> set[str]:
    """In the headings, and in the columns that have few distinct values."""
    words: set[str] = set()
    for table in tables:
        for heading, column in table.items():
            distinct = column.dropna().unique()
            labels = [heading, *distinct] if are_groups(len(distinct), len(column)) else [heading]
            words.update(word for label in labels for word in _WORD.findall(str(label)))
    return words


def _words_of_subjects(tables: Iterable[pd.DataFrame]) -> set[str]:
    """In the columns of text that have many distinct values, such as identifiers."""
    words: set[str] = set()
    for table in tables:
        for _, column in table.select_dtypes(exclude=["number", "bool", "datetime"]).items():
            distinct = column.dropna().unique()
            if not are_groups(len(distinct), len(column)):
                words.update(_WORD.findall(" ".join(map(str, distinct))))
    return words


class Vocabulary:
    """`files` are the script, what it sources, and its data. `tables` are those files', and `others` R's own."""

    def __init__(self, files: list[Path], tables: list[pd.DataFrame], others: Iterable[pd.DataFrame] = ()) -> None:
        self.key = key_of(files)
        self.safe = set(_PRINTED_BY_R.split())
        for path in files:
            if is_source(path.name):
                self.safe.update(_WORD.findall(code_of(path)))
        self.of_data = _words_of_groups(tables)
        self.of_subjects = _words_of_subjects([*tables, *others])

    def _word(self, word: str, small_numbers: bool) -> str:
        if word in self.safe or (small_numbers and word.isdigit() and len(word) <= 2):
            return word
        if word in self.of_data:
            return f"<{_digest(word, self.key)}>"
        if word.isdigit() or word in self.of_subjects:  # P07 would pass for the level 07 of P
            return WITHHELD
        for cut in range(len(word) - 1, 0, -1):  # R joins a variable and its level, as in siteB
            head, tail = word[:cut], word[cut:]
            is_level = tail in self.safe or tail in self.of_data or (tail.isdigit() and len(tail) <= 2)
            if is_level and (head in self.safe or head in self.of_data):
                return self._word(head, False) + self._word(tail, True)
        return WITHHELD

    def masked(self, text: str, small_numbers: bool = True) -> str:
        """With each word as it may be stored. Numbers of two digits number things, as in `ns(age, 3)1`."""
        return _WORD.sub(lambda match: self._word(match[0], small_numbers), text)

    def allows(self, text: str) -> bool:
        """Whether none of it is withheld."""
        return self.masked(text).count(WITHHELD) == text.count(WITHHELD)

    def pattern(self, name: str, whole: bool) -> str:
        """A file's name as a glob. Unless it may be stored `whole`, * stands for each word that is not safe."""
        return _WORD.sub(lambda match: match[0] if whole or match[0] in self.safe else "*", glob.escape(name))


class Unmasker:
    """Turns digests back into words, from the data files. It reads those only if it meets a digest."""

    def __init__(self, files: list[Path]) -> None:
        self.files = files
        self.key = key_of(files)
        self._words: dict[str, str] | None = None

    def __call__(self, text: str) -> str:
        if self._words is None and _DIGEST.search(text):
            self._words = {_digest(word, self.key): word for word in _words_of_groups(tables_in(self.files))}
        return _DIGEST.sub(lambda match: (self._words or {}).get(match[1], match[0]), text)
