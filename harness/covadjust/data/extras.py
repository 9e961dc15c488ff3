"""Import a library that only an extra installs."""

from importlib import import_module
from types import ModuleType

from covadjust.errors import CovadjustError


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """The module, or an error that says what to install."""
    try:
        return import_module(module)
    except ImportError as error:
        raise CovadjustError(
            f'{purpose} needs the extra "{extra}" ({error}). In your clone of covadjust, run: pip install ".[{extra}]"'
        ) from None
