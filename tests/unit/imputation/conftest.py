import pytest

import covadjust as ca
from covadjust.data.examples import load_fixture


@pytest.fixture
def data():
    data = load_fixture("data/sampled").drop(columns=["y", "event", "visits"])
    return data.assign(group=data["group"].mask(data["age"] % 6 == 0))


@pytest.fixture
def sets(data):
    return ca.impute(data, m=4, iterations=3, seed=1)
