"""The decorators that every kernel is compiled with."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# Numba would compile a callee once more for each literal that it is given. These casts hide the literal.
as_int: Callable[[int], int] = cast(Any, np.int64)
as_bool: Callable[[bool], bool] = cast(Any, np.bool_)


@cache
def _digest(folder: Path) -> str:
    """Of the kernels in a folder, and of those in this one, which they may call."""
    paths = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:8]


def _compile(function: F, **options: Any) -> F:
    # Numba checks only a function's own file before it reuses cached code, so a caller would keep an
    # outdated callee. The name of a cache file comes from the function's, so the digest goes there.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache folder can be written
        return cast(F, njit(**options)(function))


# No set of flags below lets the compiler assume away NaN or infinity.
def kernel(function: F) -> F:
    """A function that Python may call. Sums may be reordered, so that loops vectorise."""
    return _compile(function, fastmath={"contract", "reassoc", "nsz"})


def internal(function: F) -> F:
    """A function that only kernels may call. It has no Python entry point, so it compiles sooner."""
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    return cast(F, njit(fastmath={"contract", "reassoc", "nsz"}, **options)(function))


def inlined(function: F) -> F:
    """A part of one kernel. Compiled apart, it would have to optimise all of its own callees once more.

    It would also exist in two copies, whose sums may round differently: numba runs one in the process that
    compiled it, and the other in those that load the cache.
    """
    return cast(F, njit(inline="always")(function))


def scalar(function: F) -> F:
    """A function of numbers that keeps its order of operations and is inlined into its caller."""
    return _compile(function, fastmath={"contract"}, forceinline=True)


class _Notice(event.Listener):
    """Says once why a first call is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.said = True
            print("covadjust: compiling kernels for this machine (once, some seconds)...", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Nothing is said at the end."""


event.register("numba:compile", _Notice())
