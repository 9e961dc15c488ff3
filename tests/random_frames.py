"""Seeded frames with every kind of column, for round trips through files."""

import numpy as np
import pandas as pd

import covadjust as ca

FORMULA = "y ~ x + tiny + count + flag + word + site + when"
WORDS = ["Zürich", "None", "a, b", "semi;colon", 'say "hi"', "O'Neil", "Drug 2", "#1", "1st", "null"]


def random_frame(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(60, 300))
    columns = {
        "y": rng.normal(size=n) * 10.0 ** rng.integers(0, 6),
        "x": rng.normal(50, 10, n).round(rng.integers(1, 5)),
        "tiny": rng.normal(size=n) * 1e-7,
        "count": rng.poisson(3, n) * 10 ** rng.integers(0, 6),
        "flag": rng.random(n) < 0.4,
        "word": rng.choice(rng.choice(WORDS, 4, replace=False), n).astype(object),
        "site": pd.Categorical(rng.choice(["east", "north", "west"], n), rng.permutation(["east", "north", "west"])),
        "when": pd.to_datetime(rng.integers(-5000, 20000, n), unit="D"),
    }
    frame = pd.DataFrame(columns)
    for name in ("y", "x", "count", "word", "site", "when"):
        frame[name] = frame[name].mask(rng.random(n) < rng.choice([0, 0.05]))
    return frame[rng.permutation(list(columns))]


def assert_same_fit(frame, path, keeps_order):
    """A format without factors sorts their levels, and one without logicals has 0 and 1."""
    right = ca.glm(FORMULA, frame if keeps_order else frame.astype({"site": object}))
    found = ca.glm(FORMULA, ca.read(path))
    assert [name.removesuffix("TRUE") for name in found.params.index] == [
        name.removesuffix("TRUE") for name in right.params.index
    ], path
    assert found.design.rows.tolist() == right.design.rows.tolist(), path
    np.testing.assert_allclose(found.params, right.params, rtol=1e-8, err_msg=str(path))
