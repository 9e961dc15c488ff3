"""Sort text as R usually does (ICU's root collation), whatever the machine's locale.

Letters decide first, then accents, then case. This covers Latin, Greek and Cyrillic letters, digits
and ASCII punctuation; other scripts follow in code-point order.
"""

import unicodedata

_ASCII_ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789"
_RANK = {character: 10 * rank for rank, character in enumerate(_ASCII_ORDER)}
_RANK |= {"\u2013": _RANK["-"] + 1, "\u2014": _RANK["-"] + 2, "\u2019": _RANK["'"] + 1}
_RANK |= {"°": _RANK["^"] + 1, "±": _RANK["+"] + 1, "≤": _RANK["~"] + 1, "≥": _RANK["~"] + 2}
_RANK |= {"£": _RANK["$"] + 1, "€": _RANK["$"] + 2}
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304\u0335"
# Letters that Unicode does not decompose but ICU sorts as if it did.
_SPELT_OUT = str.maketrans(
    {"ß": "s\u036fs", "æ": "a\u036fe", "œ": "o\u036fe", "Æ": "A\u036fE", "Œ": "O\u036fE"}
    | {"ø": "o\u0338", "Ø": "O\u0338", "ł": "l\u0335", "Ł": "L\u0335", "đ": "d\u0335", "Đ": "D\u0335"}
)


def collation_key(text: str) -> tuple[list[int], list[int], list[bool], str]:
    """A key for `sorted`."""
    letters, accents, cases = [], [], []
    for character in unicodedata.normalize("NFKD", text.translate(_SPELT_OUT)):
        if unicodedata.combining(character):
            accents.append(1 + _ACCENTS.find(character) if character in _ACCENTS else ord(character))
        else:
            letters.append(_RANK.get(character, 1000 + ord(character.lower()[0])))
            accents.append(0)
            cases.append(character.isupper())
    return letters, accents, cases, text
