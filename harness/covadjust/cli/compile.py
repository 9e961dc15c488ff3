"""`covadjust compile`."""

import hashlib
import platform
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from covadjust.errors import InputError


def _build_key() -> str:
    """A digest of all that the cache's files depend on."""
    import llvmlite
    import numba
    from numba.core.registry import cpu_target

    from covadjust.kernels import simd

    sources = [path.read_bytes() for path in sorted(Path(simd.__file__).parent.rglob("*.py"))]
    processor = cpu_target.target_context.codegen().magic_tuple()
    build = sources, processor, simd.LANES, platform.python_version(), numba.__version__, llvmlite.__version__
    return f"covadjust-{hashlib.sha256(repr(build).encode()).hexdigest()[:16]}"


def compile_kernels(
    n_jobs: Annotated[int, Option(help="Processes; -1 for all cores.")] = -1,
    key: Annotated[bool, Option("--key", help="Only print a name for this build, to save the cache under.")] = False,
) -> None:
    """Compile every method now, so that no first use waits. For a CI runner or a container image."""
    if key:
        print(_build_key())
        return
    from covadjust.cli.first_uses import FIRST_USES, first_use
    from covadjust.kernels.cache import cache_folder
    from covadjust.resampling.parallel import Workers

    folder = cache_folder()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        raise InputError(f"The cache folder '{folder}' cannot be written. Set NUMBA_CACHE_DIR to another.") from None
    Workers(n_jobs, "processes").map(first_use, len(FIRST_USES), "Compiling")
    print(f"Every method is compiled. The cache is the folder {folder}")
