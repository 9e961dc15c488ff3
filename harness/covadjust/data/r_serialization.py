"""R's serialization format, as "R Internals" (section 1.8) describes it. Nothing in a file is run.

Every kind of object must be stepped through to reach the next. Only vectors, lists and their attributes are kept.
"""

import bz2
import codecs
import gzip
import io
import lzma
import re
import struct
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covadjust.errors import InputError

NA_INTEGER = -(2**31)
LATIN1, UTF8 = 1 << 14, 1 << 15  # flags of a string
HAS_ATTRIBUTES, HAS_TAG = 1 << 9, 1 << 10
_HEADER = re.compile(rb"(?:RD[ABX][23]\r?\n)?([ABX])(?=\r?\n)")


class Kind(IntEnum):
    """R's SEXPTYPEs, and the codes that occur only in files."""

    SYMBOL = 1
    PAIRLIST = 2
    CLOSURE = 3
    ENVIRONMENT = 4
    PROMISE = 5
    CALL = 6
    SPECIAL = 7
    BUILTIN = 8
    STRING = 9
    LOGICAL = 10
    INTEGER = 13
    DOUBLE = 14
    COMPLEX = 15
    CHARACTER = 16
    DOTS = 17
    LIST = 19
    EXPRESSION = 20
    BYTECODE = 21
    POINTER = 22
    WEAK_REFERENCE = 23
    RAW = 24
    S4 = 25
    ALTREP = 238
    PAIRLIST_WITH_ATTRIBUTES = 239
    CALL_WITH_ATTRIBUTES = 240
    BASE_ENVIRONMENT = 241
    EMPTY_ENVIRONMENT = 242
    SHARED_CELL_AGAIN = 243
    SHARED_CELL = 244
    PERSISTENT = 247
    PACKAGE = 248
    NAMESPACE = 249
    BASE_NAMESPACE = 250
    MISSING_ARGUMENT = 251
    UNBOUND = 252
    GLOBAL_ENVIRONMENT = 253
    NULL = 254
    REFERENCE = 255


_CELLS = {Kind.PAIRLIST, Kind.CLOSURE, Kind.PROMISE, Kind.CALL, Kind.DOTS}
_CELLS_IN_BYTECODE = {Kind.PAIRLIST, Kind.CALL, Kind.PAIRLIST_WITH_ATTRIBUTES, Kind.CALL_WITH_ATTRIBUTES}
_CONSTANTS = {Kind.NULL, Kind.UNBOUND, Kind.MISSING_ARGUMENT, Kind.BASE_NAMESPACE}
_CONSTANTS |= {Kind.BASE_ENVIRONMENT, Kind.EMPTY_ENVIRONMENT, Kind.GLOBAL_ENVIRONMENT}

String = tuple[int, bytes | None]  # the flags, and the bytes or None for NA


@dataclass(eq=False)
class RValue:
    """`values` is an array for numbers, `String`s for text, RValues for a list, and (tag, RValue) for a pairlist.

    Of an ALTREP object it is the name of its class and its state.
    """

    kind: Kind
    values: Any = None
    attributes: dict[String | None, "RValue"] = field(default_factory=dict)

    def attribute(self, name: str) -> "RValue | None":
        """One by its name."""
        return next((value for tag, value in self.attributes.items() if tag and tag[1] == name.encode()), None)


class _Binary:
    """The numbers and bytes of a binary file."""

    def __init__(self, raw: bytes, position: int, byte_order: str) -> None:
        self.raw = raw
        self.position = position
        self.byte_order = byte_order
        self.two_integers = struct.Struct(f"{byte_order}ii").unpack_from
        self.one_integer = struct.Struct(f"{byte_order}i").unpack_from

    def integer(self) -> int:
        (value,) = self.one_integer(self.raw, self.position)
        self.position += 4
        return value

    def numbers(self, dtype: str, count: int) -> NDArray[Any]:
        values = np.frombuffer(self.raw, self.byte_order + dtype, count, self.position)
        self.position += values.nbytes
        return values.astype(dtype)

    def text(self, length: int) -> bytes:
        self.position += length
        return self.raw[self.position - length : self.position]

    def skip_raw(self, count: int) -> None:
        self.position += count

    def strings(self, count: int) -> list[String]:
        raw, position = self.raw, self.position
        strings: list[String] = []
        for _ in range(count):
            flags, length = self.two_integers(raw, position)
            position += 8
            if length < 0:
                strings.append((flags, None))
            else:
                strings.append((flags, raw[position : position + length]))
                position += length
        self.position = position
        return strings


class _Ascii:
    """The same of a file that was saved with `ascii = TRUE`, which has one value on each line."""

    def __init__(self, raw: bytes, position: int) -> None:
        self.lines = iter(raw[position:].splitlines()[1:])

    def _line(self) -> bytes:
        line = next(self.lines, None)
        if line is None:
            raise EOFError("it ends too soon")
        return line

    def integer(self) -> int:
        line = self._line()
        return NA_INTEGER if line == b"NA" else int(line)

    def _double(self) -> float:
        line = self._line().decode()
        if "x" in line:
            return float.fromhex(line)
        return np.nan if line == "NA" else float(line)

    def numbers(self, dtype: str, count: int) -> NDArray[Any]:
        one = self.integer if dtype == "i4" else self._double
        return np.array([one() for _ in range(count)], dtype)

    def text(self, length: int) -> bytes:
        return codecs.decode(self._line().replace(rb"\?", rb"\077"), "unicode_escape").encode("latin-1")

    def skip_raw(self, count: int) -> None:
        for _ in range(count):
            self._line()

    def strings(self, count: int) -> list[String]:
        strings: list[String] = []
        for _ in range(count):
            flags, length = self.integer(), self.integer()
            strings.append((flags, None if length < 0 else self.text(length)))
        return strings


# A step yields the steps whose results it needs. Objects can nest deeper than Python's calls may.
Step = Generator["Step", Any, Any]


def _run(step: Step) -> Any:
    stack, result = [step], None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result


class _Unserializer:
    def __init__(self, stream: _Binary | _Ascii) -> None:
        self.stream = stream
        self.references: list[RValue] = []

    def _remembered(self, value: RValue) -> RValue:
        self.references.append(value)
        return value

    def _length(self) -> int:
        length = self.stream.integer()
        if length == -1:  # a long vector
            length = (self.stream.integer() << 32) + self.stream.integer() % 2**32
        if length < 0:
            raise ValueError("a vector has a negative length")
        return length

    def item(self, flags: int | None = None) -> Step:
        """The next object."""
        flags = self.stream.integer() if flags is None else flags
        kind = Kind(flags & 0xFF)
        if kind in _CONSTANTS:
            return RValue(kind)
        if kind == Kind.REFERENCE:
            return self.references[(flags >> 8 or self.stream.integer()) - 1]
        if kind == Kind.SYMBOL:
            return self._remembered(RValue(kind, self.stream.strings(1)[0]))
        if kind in (Kind.PERSISTENT, Kind.PACKAGE, Kind.NAMESPACE):
            self.stream.integer()
            return self._remembered(RValue(kind, self.stream.strings(self.stream.integer())))
        if kind == Kind.ENVIRONMENT:
            self.stream.integer()  # whether it is locked
            environment = self._remembered(RValue(kind))
            yield self._items(4)  # its parent, frame, hash table and attributes
            return environment
        if kind in _CELLS:
            return (yield self._cells(flags))
        if kind == Kind.ALTREP:
            info, state, attributes = yield self._items(3)
            class_name = info.values[0][1].values[1]
            return RValue(kind, (class_name, state), dict(attributes.values or ()))
        value = yield self._contents(kind)
        if flags & HAS_ATTRIBUTES:
            value.attributes = dict((yield self.item()).values or ())
        return value

    def _items(self, count: int) -> Step:
        items = []
        for _ in range(count):
            items.append((yield self.item()))
        return items

    def _cells(self, flags: int) -> Step:
        """A chain of cells. If it ends in an object and not in NULL, that comes last."""
        chain = RValue(Kind(flags & 0xFF), [])
        while (flags & 0xFF) in _CELLS:
            if flags & HAS_ATTRIBUTES:
                yield self.item()
            tag = (yield self.item()) if flags & HAS_TAG else None
            name = tag.values if tag is not None and tag.kind == Kind.SYMBOL else None
            chain.values.append((name, (yield self.item())))
            flags = self.stream.integer()
        end = yield self.item(flags)
        if end.kind != Kind.NULL:
            chain.values.append((None, end))
        return chain

    def _contents(self, kind: Kind) -> Step:
        """Of an object whose attributes follow it."""
        value = RValue(kind)
        if kind in (Kind.LOGICAL, Kind.INTEGER):
            value.values = self.stream.numbers("i4", self._length())
        elif kind == Kind.DOUBLE:
            value.values = self.stream.numbers("f8", self._length())
        elif kind == Kind.COMPLEX:
            self.stream.numbers("f8", 2 * self._length())
        elif kind == Kind.RAW:
            self.stream.skip_raw(self._length())
        elif kind == Kind.CHARACTER:
            value.values = self.stream.strings(self._length())
        elif kind in (Kind.LIST, Kind.EXPRESSION):
            value.values = yield self._items(self._length())
        elif kind in (Kind.SPECIAL, Kind.BUILTIN, Kind.STRING):
            if (length := self.stream.integer()) >= 0:
                self.stream.text(length)
        elif kind == Kind.POINTER:
            self._remembered(value)
            yield self._items(2)  # what it protects, and its tag
        elif kind == Kind.WEAK_REFERENCE:
            self._remembered(value)
        elif kind == Kind.BYTECODE:
            self.stream.integer()  # the number of shared cells
            yield self._bytecode()
        elif kind != Kind.S4:  # which has only attributes
            raise ValueError(f"an object of type {kind.value} is out of place")
        return value

    def _bytecode(self) -> Step:
        yield self.item()  # the instructions
        for _ in range(self.stream.integer()):
            kind = self.stream.integer()
            yield self._bytecode() if kind == Kind.BYTECODE else self._constant(kind)

    def _constant(self, kind: int) -> Step:
        """Of compiled code, whose calls have a layout of their own."""
        if kind == Kind.SHARED_CELL_AGAIN:
            self.stream.integer()
            return
        if kind == Kind.SHARED_CELL:
            self.stream.integer()
            kind = self.stream.integer()
        if kind not in _CELLS_IN_BYTECODE:
            yield self.item()
            return
        has_attributes = kind in (Kind.PAIRLIST_WITH_ATTRIBUTES, Kind.CALL_WITH_ATTRIBUTES)
        yield self._items(2 if has_attributes else 1)  # any attributes, and the tag
        yield self._constant(self.stream.integer())  # the head
        yield self._constant(self.stream.integer())  # the tail


def _decompressed(raw: bytes) -> bytes:
    if raw.startswith(b"\x1f\x8b"):
        return gzip.decompress(raw)
    if raw.startswith(b"BZh"):
        return bz2.decompress(raw)
    if raw.startswith(b"\xfd7zXZ"):
        return lzma.decompress(raw)
    if raw.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow as pa

        return pa.input_stream(io.BytesIO(raw), compression="zstd").read()
    return raw


def unserialize(raw: bytes) -> tuple[RValue, str | None]:
    """The object of an .rds file or the pairlist of an .RData file, and the encoding of the session, if stated."""
    return _parsed(_stream_at(_decompressed(raw), 0))


def objects_in_turn(raw: bytes) -> Iterator[RValue]:
    """The objects that `serialize` appended to one binary file. A last one that was cut short is left out."""
    position = 0
    while position < len(raw):
        try:
            stream = _stream_at(raw, position)
            value, _ = _parsed(stream)
        except (struct.error, ValueError):
            return
        assert isinstance(stream, _Binary)
        position = stream.position
        yield value


def _stream_at(raw: bytes, position: int) -> _Binary | _Ascii:
    header = _HEADER.match(raw, position)
    if header is None:
        if re.match(rb"RD[ABX]1\r?\n", raw):
            raise InputError("It was saved by R before version 1.4. Load it in R, and save it again.")
        raise ValueError("it does not start as R's files do")
    if header[1] == b"A":
        return _Ascii(raw, header.end())
    return _Binary(raw, header.end() + 1, ">" if header[1] == b"X" else "<")


def _parsed(stream: _Binary | _Ascii) -> tuple[RValue, str | None]:
    version, _writer, _oldest_reader = stream.numbers("i4", 3)
    if version not in (2, 3):
        raise InputError(f"It is in version {version} of R's format. Save it again with version = 3.")
    encoding = stream.text(stream.integer()).decode() if version == 3 else None
    return _run(_Unserializer(stream).item()), encoding
