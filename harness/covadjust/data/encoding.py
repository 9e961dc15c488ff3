"""Bytes to text."""

import chardet

from covadjust.errors import InputError

# What Excel saves. Left to guess among all encodings, a detector garbles short files.
_CANDIDATES = ["utf-8", "utf-16", "utf-16-le", "cp1252"]


def detect_encoding(raw: bytes) -> str:
    """The name of the encoding, judged on every byte."""
    whole = raw + b"\n\n"  # or a last byte of Windows-1252 would pass for a UTF-8 character that was cut short
    found = chardet.detect(whole, include_encodings=_CANDIDATES, max_bytes=len(whole))["encoding"]
    if found is None:
        raise InputError("It is not text. A file in another format needs that format's suffix, such as .xlsx.")
    return found


def decode(raw: bytes, encoding: str) -> str:
    """The text, without a byte-order mark."""
    try:
        return raw.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(
            f"Its text is not in the encoding {encoding}. Save it in UTF-8, or name its encoding (--encoding cp1250, "
            "for example). A file in another format needs that format's suffix, such as .xlsx."
        ) from None


def encoding_notes(detected: str) -> list[str]:
    """What a summary says of an encoding that the user did not name."""
    return [] if detected == "utf-8" else [f"The file's encoding was taken to be {detected}."]
