"""R's own binary format, version 2, for plain vectors and lists ("R Internals", section 1.8).

It is how a script under Rscript gets its arguments and sends its results. Both ends are on one machine, so numbers
are in that machine's order.
"""

import struct
from collections.abc import Iterator

import numpy as np

from covadjust.data.r_serialization import HAS_ATTRIBUTES, HAS_TAG, LATIN1, UTF8, Kind, RValue, String, objects_in_turn
from covadjust.rbridge.codec import DTYPES, RObject

_VERSIONS = (2, 0x040000, 0x020300)  # of the format, of the R that wrote it, and of the oldest that reads it
_HEADER = b"B\n" + struct.pack("=3i", *_VERSIONS)
_IS_OBJECT = 1 << 8
_QUIET = np.uint64(1 << 51)
_INTEGER = struct.Struct("=i")
_TWO_INTEGERS = struct.Struct("=2i")


def _text(string: String) -> str | None:
    flags, raw = string
    if raw is None:
        return None
    return raw.decode("latin-1" if flags & LATIN1 else "utf-8", errors="backslashreplace")


def _as_object(value: RValue) -> RObject:
    values = value.values
    if value.kind == Kind.NULL:
        return RObject("null")
    if value.kind == Kind.DOUBLE:  # R's NA is a signalling NaN, on which NumPy warns at every step
        values.view(np.uint64)[np.isnan(values)] |= _QUIET
    elif value.kind == Kind.CHARACTER:
        values = [_text(string) for string in values]
    elif value.kind == Kind.LIST:
        values = [_as_object(item) for item in values]
    attributes = {str(_text(tag)): _as_object(item) for tag, item in value.attributes.items() if tag}
    return RObject(value.kind.name.lower(), values, attributes)


def unserialize(data: bytes) -> Iterator[RObject]:
    """The objects that were written one after another."""
    return map(_as_object, objects_in_turn(data))


def _string(text: str | None) -> bytes:
    if text is None:
        return _TWO_INTEGERS.pack(Kind.STRING, -1)
    raw = text.encode()
    return _TWO_INTEGERS.pack(Kind.STRING | UTF8, len(raw)) + raw


def _parts(item: RObject) -> Iterator[bytes]:
    if item.type == "null":
        yield _INTEGER.pack(Kind.NULL)
        return
    flags = int(Kind[item.type.upper()])
    if item.attributes:
        flags |= HAS_ATTRIBUTES
    if "class" in item.attributes:
        flags |= _IS_OBJECT
    yield _TWO_INTEGERS.pack(flags, len(item.values))
    if item.type in DTYPES:
        yield item.values.tobytes()
    elif item.type == "character":
        yield from map(_string, item.values)
    else:
        for value in item.values:
            yield from _parts(value)
    for name, value in item.attributes.items():
        yield _TWO_INTEGERS.pack(Kind.PAIRLIST | HAS_TAG, Kind.SYMBOL) + _string(name)
        yield from _parts(value)
    if item.attributes:
        yield _INTEGER.pack(Kind.NULL)


def serialize(item: RObject) -> bytes:
    """What R's `unserialize` and `readRDS` read."""
    return _HEADER + b"".join(_parts(item))
