"""Compiled code on disk. A file that is damaged is compiled again, and one that cannot be written is done without.

Numba's own cache stops at either. It also looks only at a function's own source file, and so would keep a caller
with an outdated callee.
"""

import hashlib
import inspect
import pickle
import platform
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from covadjust.kernels.simd import LANES

_CHECKSUM_BYTES = 32


@cache
def _source_digest(folder: Path) -> str:
    """Of the kernels in a folder, and of those in this one, which they may call."""
    paths = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _argument_digests(signature: Any) -> list[str]:
    """Of the folders that define the arguments' classes. A problem brings its own kernels into the optimiser."""
    classes = [kind.instance_class for kind in signature if hasattr(kind, "instance_class")]
    return [_source_digest(Path(inspect.getfile(own)).parent) for own in classes]


class _CheckedFiles:
    """A file for each signature of a kernel, which starts with its checksum.

    There is no index to damage, and no lock: a file that another process is still writing fails its check.
    """

    def __init__(self, stem: Path, source_digest: str) -> None:
        self._stem = stem
        self._build = (source_digest, LANES, platform.python_version(), numba.__version__, llvmlite.__version__)

    def _path(self, key: Any) -> Path:
        """Numba's `key` holds the signature and the processor."""
        digest = hashlib.sha256(repr((self._build, key, _argument_digests(key[0]))).encode()).hexdigest()
        return self._stem.with_name(f"{self._stem.name}.{digest[:16]}.nbc")

    def load(self, key: Any) -> Any:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() != checksum:
            return None
        return pickle.loads(code)

    def save(self, key: Any, compiled: Any) -> None:
        code = dumps(compiled)
        path = self._path(key)
        path.unlink(missing_ok=True)
        path.write_bytes(hashlib.sha256(code).digest() + code)


class KernelCache(FunctionCache):
    """In the folder that numba chooses. Like numba's, it raises RuntimeError if there is none that can be written."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(function.__code__.co_filename)
        stem = Path(self.cache_path, f"{source.stem}.{function.__name__}")
        self._cache_file = _CheckedFiles(stem, _source_digest(source.parent))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk, say
            super().save_overload(signature, compiled)
