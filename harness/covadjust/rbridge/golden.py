"""Golden files: one reply of R as readable JSON, exact to the last bit, with what it depended on."""

import hashlib
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from covadjust.data.atomic import replacing
from covadjust.errors import GoldenError
from covadjust.rbridge.codec import DTYPES, NA_INTEGER, NA_REAL, RObject, text
from covadjust.rbridge.session import Reply

FORMAT = "covadjust-golden"
CASE_VERSION = 1  # of the files of our own cases
SCRIPT_VERSION = 2  # of the files of users' scripts, and the newest that can be read
_WORDS = {"NA": NA_REAL, "NaN": math.nan, "Inf": math.inf, "-Inf": -math.inf}


def digest(*parts: bytes) -> str:
    """A hash of some byte strings."""
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def to_json(item: RObject) -> Any:
    """{type: values}, with "names" and other "attributes" beside it. A list with distinct names is an object."""
    if item.type == "null":
        return None
    attributes, names, values = dict(item.attributes), item.attribute("names"), item.values
    if item.type == "list":
        values = [to_json(value) for value in values]
        if names and None not in names and len(set(names)) == len(names):
            values, names = dict(zip(names, values, strict=True)), []
    elif item.type in DTYPES:
        words = {"nan": "NaN", "inf": "Inf", "-inf": "-Inf"}
        plain = (values != 0 if item.type == "logical" else values).tolist()
        values = ["NA" if na else words.get(str(v), v) for v, na in zip(plain, item.na, strict=True)]
    attributes.pop("names", None)
    extra = {"names": names, "attributes": {name: to_json(value) for name, value in attributes.items()}}
    return {item.type: values} | {key: value for key, value in extra.items() if value}


def from_json(data: Any) -> RObject:
    """The reverse of `to_json`."""
    if data is None:
        return RObject("null")
    (kind,) = data.keys() & {"list", "character", *DTYPES}
    values = data[kind]
    attributes = {name: from_json(value) for name, value in data.get("attributes", {}).items()}
    if kind == "list" and isinstance(values, dict):
        attributes["names"], values = text(values), list(values.values())
    elif "names" in data:
        attributes["names"] = from_json({"character": data["names"]})
    if not isinstance(values, list):
        raise TypeError("values must be a list")
    if kind == "list":
        values = [from_json(value) for value in values]
    elif kind in DTYPES:
        words = _WORDS if kind == "double" else {"NA": NA_INTEGER}
        values = np.fromiter((words[v] if isinstance(v, str) else +v for v in values), DTYPES[kind])
    elif not all(value is None or isinstance(value, str) for value in values):
        raise TypeError("text must be strings")
    return RObject(kind, values, attributes)


def _layout(data: Any, indent: str = "") -> str:
    """JSON with one vector to a line."""
    inner = indent + " "
    if isinstance(data, dict) and data:
        lines = [f"{inner}{_layout(key)}: {_layout(value, inner)}" for key, value in data.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(data, list) and any(isinstance(value, dict) for value in data):
        return "[" + ", ".join(_layout(value, indent) for value in data) + "]"
    return json.dumps(data, ensure_ascii=False, allow_nan=False)


def _checksum(value: Any) -> str:
    return digest(json.dumps(value).encode())


def write_golden(
    path: Path, reply: Reply, hashes: dict[str, str], packages: tuple[str, ...], version: int = CASE_VERSION
) -> None:
    """Store R's reply. The file appears whole or not at all."""
    value = to_json(reply.value)
    content = {
        "format": FORMAT,
        "version": version,
        "versions": {name: reply.versions[name] for name in ("R", *packages) if name in reply.versions},
        "hashes": hashes,
        "checksum": _checksum(value),
        "warnings": list(reply.warnings),
        "value": value,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(f"{_layout(content)}\n".encode())


def read_golden(path: Path, hashes: dict[str, str] | Callable[[Any], dict[str, str]] | None, remedy: str) -> Reply:
    """The stored reply, if it was made from the inputs that have these `hashes`, which may follow from its value."""
    try:
        content = json.loads(path.read_text("utf-8"))
        if content["format"] != FORMAT:
            raise ValueError("it is in another format")
        if content["version"] > SCRIPT_VERSION:
            raise GoldenError(f"{path} is in version {content['version']} of the format. Upgrade covadjust to read it.")
        if content["checksum"] != _checksum(content["value"]):
            raise ValueError("its values are not those that R wrote")
        reply = Reply(from_json(content["value"]), tuple(content["warnings"]), dict(content["versions"]))
        decoded = reply.decoded  # here, so that a value that cannot be decoded counts as damage
        hashes = hashes(decoded) if callable(hashes) else hashes or {}
        changed = [name for name, value in hashes.items() if content["hashes"].get(name) != value]
    except FileNotFoundError:
        raise GoldenError(f"The golden file {path} is missing. {remedy}") from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise GoldenError(f"The golden file {path} is damaged ({error}). Restore it, or delete it. {remedy}") from None
    if changed:
        raise GoldenError(f"The golden file {path} is stale: its {' and '.join(changed)} changed. {remedy}")
    return reply
