"""Bytes to text."""

import chardet

from covadjust.errors import InputError

# What Excel saves. Left to guess among all encodings, a detector garbles short files.
_CANDIDATES = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]
OTHER_FORMAT = "A file in another format needs that format's suffix, such as .xlsx."


def detect_encoding(raw: bytes) -> str:
    """The name of the encoding, judged on every byte."""
    found = chardet.detect(raw, include_encodings=_CANDIDATES, max_bytes=len(raw) + 1)["encoding"]
    if found is None:
        raise InputError(f"It is not text. {OTHER_FORMAT}")
    return found


def decode(raw: bytes, encoding: str) -> str:
    """The text, without a byte-order mark."""
    try:
        return raw.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(
            f"Its text is not in the encoding {encoding}. Save it in UTF-8, or name its encoding (--encoding cp1250, "
            f"for example). {OTHER_FORMAT}"
        ) from None


def encoding_notes(detected: str) -> list[str]:
    """What a summary says of an encoding that the user did not name."""
    if detected.lower().startswith(("ascii", "utf-8")):
        return []
    return [f"The file's encoding was taken to be {detected}."]
