"""Mutate formulas and golden files. Each must give a result or our own error, and run nothing."""

import json
import random
import sys
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path

import covadjust as ca
from covadjust.data.examples import load_fixture
from covadjust.formula.design import build_design
from covadjust.formula.functions import FUNCTIONS
from covadjust.ports.record.golden import replay
from covadjust.rbridge import golden

ATOMS = [
    "x",
    "z",
    "g",
    "h",
    "flag",
    "grade",
    "gappy",
    "`body mass`",
    ".",
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e9",
    "1e400",
    "NA",
    "TRUE",
    "'a'",
    "c()",
    "Inf",
]
ATOMS += ["__import__('os').getcwd()", "system('true')", "eval(parse(text = '1'))", "x.__class__"]
OPERATORS = [*"+-*/:^<|&", "==", "%in%", "%%", "%/%"]
KEYS = [
    "df",
    "degree",
    "knots",
    "breaks",
    "levels",
    "labels",
    "ref",
    "raw",
    "center",
    "base",
    "right",
    "Boundary.knots",
]
ODD = [
    None,
    True,
    -1,
    2**31,
    1e308,
    10**400,
    "",
    "NA",
    "x",
    [],
    [None],
    [[1]],
    {},
    [-1],
    [2**31 - 1, 2**31 - 1],
    ["factor"],
    ["data.frame"],
]
EXAMPLE = Path(__file__).parents[1] / "examples/port/analysis.R"
READERS = {
    "golden": lambda path: golden.read_golden(path, None, "").decoded,
    "record": lambda path: replay(EXAMPLE, path),
}
_watching = []
sys.addaudithook(
    lambda event, details: (
        _watching
        and event.startswith(("subprocess.", "os.system", "os.exec", "socket.", "pickle."))
        and _watching.append(event)
    )
)


@contextmanager
def only_our_errors(what):
    _watching[:] = [what]
    try:
        with warnings.catch_warnings(), suppress(ca.CovadjustError):
            warnings.simplefilter("ignore", ca.CovadjustWarning)
            yield
    except Exception as error:
        error.add_note(f"The input was {what}")
        raise
    finally:
        events, _watching[:] = _watching[1:], []
    assert not events, (what, events)


def _expression(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(ATOMS[: 22 if rng.random() < 0.9 else None])
    if rng.random() < 0.35:
        return f"({_expression(rng, depth - 1)} {rng.choice(OPERATORS)} {_expression(rng, depth - 1)})"
    arguments = [
        f"{rng.choice(KEYS)} = " * (k > 0 and rng.random() < 0.3) + _expression(rng, depth - 1)
        for k in range(rng.choice([0, 1, 1, 2, 2, 3]))
    ]
    return f"{rng.choice([*FUNCTIONS, 'cbind', 'c'])}({', '.join(arguments)})"


def formulas(count):
    """Returns how many gave a design."""
    rng, data, built = random.Random(1), load_fixture("data/mixed")[:40], 0
    for _ in range(count):
        text = f"{_expression(rng, 1) if rng.random() < 0.1 else 'y'} ~ {_expression(rng, rng.choice([1, 1, 2, 3]))}"
        if rng.random() < 0.2:
            place = rng.randrange(len(text))
            text = (
                text[:place]
                + rng.choice("()[]{}`'\"\\~,=;$@#\n\0é²٣") * rng.choice([1, 1, 3000])
                + text[place + rng.randrange(2) :]
            )
        with only_our_errors(repr(text[:300])):
            design = build_design(text, data)
            assert design.matrix.shape == (len(design.rows), len(design.names))
            design.for_new_data(design.table)
            built += 1
    return built


def _slots(node):
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 3)) if isinstance(node, list) else []:
        yield node, key
        yield from _slots(node[key])


def golden_files(count, folder):
    """The checksum is mended after most changes, so that they reach the decoders. Returns how many opened."""
    rng, path, opened = random.Random(2), folder / "fuzzed.json", 0
    texts = {
        name: (Path(__file__).parent / f"stored/{name}-v1.json").read_text("utf-8") for name in ("golden", "record")
    }
    for number in range(count):
        content = json.loads(texts[name := rng.choice(list(texts))])
        slots = list(_slots(content))
        (node, key), (other, its_key) = rng.choice(slots), rng.choice(slots)
        change = json.loads(json.dumps(rng.choice([rng.choice(ODD), other[its_key]])))
        node[key] = change
        if rng.random() < 0.25:
            del node[key]
        if rng.random() < 0.95:
            content["checksum"] = golden._checksum(content.get("value"))
        raw = json.dumps(content).encode()
        path.write_bytes(
            raw if rng.random() < 0.95 else rng.choice([raw[: rng.randrange(len(raw))], b"[" * 10**5, b"\xff" + raw])
        )
        with only_our_errors(f"number {number}: {name}, at {key!r}, {str(change)[:100]}"):
            READERS[name](path)
            opened += 1
    return opened
