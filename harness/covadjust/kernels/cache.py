"""Compiled code on disk. A file that is damaged is compiled again, and one that cannot be written is done without.

Numba's own cache stops at either. It also looks only at a function's own source file, and so would keep a caller
with an outdated callee.
"""

import hashlib
import inspect
import os
import pickle
import platform
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

from covadjust.kernels.simd import LANES

_CHECKSUM_BYTES = 32


@cache
def cache_folder() -> Path:
    """The folder `covadjust` in NUMBA_CACHE_DIR, or else in the user's cache folder."""
    if given := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(given, "covadjust").absolute()
    return Path(AppDirs(appname="covadjust", appauthor=False).user_cache_dir)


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


class _Folder:
    """What numba asks of the place of a cache."""

    def get_cache_path(self) -> str:
        return str(cache_folder())

    def ensure_cache_path(self) -> None:
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)


class _Codec(CompileResultCacheImpl):
    """Numba's way to store a compiled function, without its search for a folder beside the source."""

    def __init__(self) -> None:
        self._locator = _Folder()
        self._filename_base = ""


class KernelCache(FunctionCache):
    """In `cache_folder()`. Its files do not depend on where or when the package was installed."""

    def __init__(self, function: Callable[..., Any]) -> None:
        source = Path(function.__code__.co_filename)
        self._name = function.__qualname__
        self._py_func = function
        self._impl = _Codec()
        self._cache_path = self._impl.locator.get_cache_path()
        stem = Path(self._cache_path, f"{source.stem}.{function.__name__}")
        self._cache_file = _CheckedFiles(stem, _source_digest(source.parent))
        self.enable()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that its compiler knows, which takes longer than loading every kernel."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk, say, or a folder that cannot be written
            super().save_overload(signature, compiled)
