"""Run tasks on local processes or on a Dask cluster, and give their results as they finish."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Any, TypeVar

from joblib import Parallel, delayed

from covadjust.data.extras import require
from covadjust.errors import InputError

T = TypeVar("T")
_AHEAD = 3  # tasks sent for each of a cluster's threads


def locally(tasks: Iterator[Callable[[], T]], n_jobs: int) -> Generator[T, None, None]:
    """On joblib's processes."""
    parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    yield from parallel(delayed(task)() for task in tasks)


def on_cluster(tasks: Iterator[Callable[[], T]], scheduler: Any) -> Generator[T, None, None]:
    """On a Dask scheduler, given by its address or a client. Workers may come and go.

    joblib's back end counts the workers once, at the start, and with one it would run everything here instead.
    """
    distributed = require("distributed", "dask", "A scheduler")
    with ExitStack() as stack:
        try:
            client = (
                scheduler
                if isinstance(scheduler, distributed.Client)
                else stack.enter_context(distributed.Client(scheduler))
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"No Dask scheduler answers at scheduler={scheduler!r}: {error}") from None
        running = distributed.as_completed(loop=client.loop)
        stack.callback(running.clear)
        while True:
            room = _AHEAD * max(sum(client.nthreads().values()), 1) - running.count()
            running.update([client.submit(task, pure=False) for task in islice(tasks, max(room, 0))])
            if running.is_empty():
                return
            yield from (future.result() for future in running.next_batch())
