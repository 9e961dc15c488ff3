"""Time a task beside its peers, check that their answers agree, and print its row."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from timing import cpu_time, peak_memory, ratio, row, seconds  # isort: skip

import numpy as np

from covadjust.rbridge.codec import decode
from covadjust.rbridge.session import RSession
from inputs import cohort

SMALL, USUAL, COVARIATES = 230, 1_900, 13
COLUMNS = (
    "task",
    "fastest peer",
    f"n = {SMALL}",
    f"n = {USUAL:,}",
    f"n = {10 * USUAL:,}",
    "memory",
    "growth: n, columns",
)


@cache
def _session():
    return RSession(timeout=3600)


def in_r(function, **arguments):
    """The CPU time and the value of the work that a function of peers.R or samplers.R sets up."""
    scripts = [Path(__file__).with_name(name) for name in ("peers.R", "samplers.R", "incomplete.R")]
    reply = decode(_session().call(scripts, "time_peer", {"name": function, "arguments": arguments}).value)
    return reply["time"], reply["value"]


def r_peer(function, times=1, outcome="y", **arguments):
    """`times` scales up the time of a peer that does only part of the work."""

    def peer(given):
        weights = {"weights": given.weights} if given.weights else {}
        time, value = in_r(function, data=given.data, formula=given.formula(outcome), **weights, **arguments)
        return times * time, value

    return peer


def python_peer(function):
    def peer(given):
        function(cohort(SMALL, 3, weights=given.weights))  # it may compile
        return cpu_time(lambda: function(given))

    return peer


@dataclass(frozen=True)
class Task:
    """`ours` takes what `prepare` makes of an input. It and each peer give values that must agree within `close`."""

    name: str
    ours: Callable
    peers: dict[str, Callable] = field(default_factory=dict)
    prepare: Callable = lambda given: given
    close: float = 1e-3  # the peers stop at about 1e-4
    in_peers_form: Callable | None = None  # our value to check, if the default that is timed estimates another way
    memory: Callable | None = None  # in place of `peak_memory`, for work in another process

    def work(self, given):
        prepared = self.prepare(given)
        return lambda: self.ours(prepared)

    def measure(self, given):
        """Our time, the table's cell, and the fastest peer. A peer that gives no value is only timed."""
        time, value = cpu_time(self.work(given))
        if self.in_peers_form:
            value = self.in_peers_form(self.prepare(given))
        times = {}
        for name, peer in self.peers.items():
            times[name], theirs = peer(given)
            if theirs is not None:
                np.testing.assert_allclose(
                    np.ravel(value), np.ravel(theirs), atol=self.close, err_msg=f"{self.name}, {name}"
                )
        best = min((name for name in times if times[name] < math.inf), key=times.get, default="")
        return time, seconds(time) + (f", {ratio(times[best], time, 2)}" if best else ""), best

    def by_size(self, wider=3):
        """A row of COLUMNS. Growth is the exponent of time in n from the usual size up, and in the columns there."""
        inputs = [cohort(n, COVARIATES) for n in (SMALL, USUAL, 10 * USUAL)]
        self.work(inputs[0])()
        times, cells, peers = zip(*map(self.measure, inputs), strict=True)
        wide = cpu_time(self.work(cohort(USUAL, round(wider * COVARIATES))))[0]
        growth = f"{math.log10(times[2] / times[1]):.1f}, {math.log(wide / times[1], wider):.1f}"
        memory = f"{(self.memory or peak_memory)(self.work(inputs[2])) / 1e6:,.1f} MB"
        row(self.name, self._peers(peers), *cells, memory, growth)

    def by_shape(self, inputs):
        self.work(inputs[0])()
        _, cells, peers = zip(*map(self.measure, inputs), strict=True)
        row(self.name, self._peers(peers), *cells)

    def _peers(self, names):
        return ", ".join(dict.fromkeys(filter(None, names))) or "none"
