"""Ctrl-C during compiled code.

Python runs its signal handlers only between its own instructions, and only on the main thread. So a long loop in a
kernel calls `allow_interrupt`, and work that cannot be interrupted safely runs under `off_main_thread`.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

T = TypeVar("T")
_BETWEEN_CHECKS = 200_000_000  # arithmetic operations, which take from 0.005 to 0.2 s
_COUNT = ir.IntType(64)


@intrinsic
def allow_interrupt(typing: Any, operations: Any) -> tuple[Any, Callable[..., None]]:
    """Count some work. When enough has been done, run Python's signal handlers, and pass on what they raise.

    A check needs the GIL, which is why it is rare. Threads share the count without a lock: a lost update only
    delays a check.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        counter = cgutils.add_global_variable(builder.module, _COUNT, builder.module.get_unique_name("operations"))
        counter.linkage = "internal"
        counter.initializer = _COUNT(0)
        done = builder.add(builder.load_atomic(counter, "monotonic", 8), args[0])
        builder.store_atomic(done, counter, "monotonic", 8)
        with cgutils.if_unlikely(builder, builder.icmp_signed(">", done, _COUNT(_BETWEEN_CHECKS))):
            builder.store_atomic(_COUNT(0), counter, "monotonic", 8)
            python = context.get_python_api(builder)
            prototype = ir.FunctionType(ir.IntType(32), [])
            check_signals = cgutils.get_or_insert_function(builder.module, prototype, "PyErr_CheckSignals")
            gil = python.gil_ensure()
            raised = builder.call(check_signals, [])
            python.gil_release(gil)
            with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, raised)):
                context.call_conv.return_exc(builder)

    return types.none(types.int64), generate


def off_main_thread(work: Callable[[], T]) -> T:
    """The value of `work()`. Ctrl-C ends the wait for it at once, and leaves the work to run out on its own thread."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    worker = threading.Thread(target=run, daemon=True)
    worker.start()
    while not outcome.done():
        worker.join(0.1)  # in short waits, since the signal may be delivered to another thread
    return outcome.result()
