"""The decorators that every kernel is compiled with."""

import gc
import sys
from collections.abc import Callable
from functools import cached_property, partial, singledispatch
from typing import TYPE_CHECKING, Any, TypeVar, cast, get_origin

import numpy as np
from numba import types
from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.extending import overload

from covadjust.kernels.cache import KernelCache
from covadjust.kernels.interrupts import off_main_thread
from covadjust.kernels.parts import PartCompiler

if TYPE_CHECKING:
    from functools import _SingleDispatchCallable

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

# Numba would compile a callee once more for each literal that it is given. These casts hide the literal.
as_int: Callable[[int], int] = cast(Any, np.int64)
as_bool: Callable[[bool], bool] = cast(Any, np.bool_)


_EXACT_ORDER = {"contract"}
_ANY_ORDER = {"contract", "reassoc", "nsz"}  # neither set lets the compiler assume away NaN or infinity
_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_PART_OPTIONS = {"no_cpython_wrapper": True}


def _part(function: F, options: dict[str, Any]) -> F:
    return cast(F, CPUDispatcher(function, {}, _OPTIONS | options | _PART_OPTIONS, pipeline_class=PartCompiler))


def _without_collector(function: Callable[..., T], *arguments: Any) -> T:
    """The compiler makes millions of long-lived objects, which Python would keep searching for garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return function(*arguments)
    finally:
        if was_enabled:
            gc.enable()


class _Dispatcher(CPUDispatcher):
    """Numba's wrapper of a compiled function, with our cache, and a compiler that Ctrl-C need not wait for."""

    @cached_property
    def _as_part(self) -> Any:
        return _part(self.py_func, self.targetoptions)

    @property
    def _numba_type_(self) -> Any:
        """What another kernel calls in its place."""
        return types.Dispatcher(self._as_part)

    def enable_caching(self) -> None:
        self._cache = KernelCache(self.py_func)

    def _compile_for_args(self, *arguments: Any) -> Any:
        # LLVM works for seconds at a time, and then loses a KeyboardInterrupt in one of its callbacks.
        return off_main_thread(partial(_without_collector, super()._compile_for_args, *arguments))


class _TupleDispatcher(_Dispatcher):
    """Numba runs Python code to build a returned tuple of arrays, and wraps what a signal raises there."""

    def __call__(self, *arguments: Any) -> Any:
        try:
            return super().__call__(*arguments)
        except SystemError as error:
            cause: BaseException = error
            while cause.__cause__ is not None:
                cause = cause.__cause__
            raise cause from None


def _compile(function: F, fastmath: set[str], forceinline: bool = False) -> F:
    returns_tuple = get_origin(function.__annotations__["return"]) is tuple
    kind = _TupleDispatcher if returns_tuple else _Dispatcher
    dispatcher = kind(function, {}, _OPTIONS | {"nogil": True, "fastmath": fastmath, "forceinline": forceinline})
    dispatcher.enable_caching()
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """A function that Python may call. Sums may be reordered, so that loops vectorise.

    Numba crashes if Ctrl-C comes while it converts a random generator for a kernel, or a named tuple from one. So
    call a kernel that takes a generator under `off_main_thread`, and return plain tuples.
    """
    return _compile(function, _ANY_ORDER)


def internal(function: F) -> F:
    """A function that only kernels may call."""
    return _part(function, {"fastmath": _ANY_ORDER, "forceinline": False})  # unset, it would follow its first caller


def inlined(function: F) -> F:
    """An `internal` function that is merged into each caller, so that its arrays need no counting of references."""
    return _part(function, {"fastmath": _ANY_ORDER, "forceinline": True})


def scalar(function: F) -> F:
    """A function of numbers that keeps its order of operations and is inlined into its caller."""
    return _compile(function, _EXACT_ORDER, forceinline=True)


def by_problem(default: Callable[..., T]) -> "_SingleDispatchCallable[T]":
    """A kernel whose first argument is a problem, and which another class of problem may `register` its own for.

    The choice is made when a caller is compiled, so the optimiser is written once and no fit compiles another's code.
    """

    @singledispatch
    def generic(*arguments: Any) -> T:
        return default(*arguments)

    @overload(generic, jit_options={"no_cfunc_wrapper": True, "forceinline": True, "pipeline_class": PartCompiler})
    def _choose(*arguments):  # type: ignore[no-untyped-def]  # numba wants the signature of what it returns
        chosen = generic.registry.get(arguments[0].instance_class, default)
        return lambda *arguments: chosen(*arguments)

    return generic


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
