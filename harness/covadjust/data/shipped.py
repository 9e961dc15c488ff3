"""Folders that ship with the package: inside it in a wheel, beside `harness` in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parents[1]

FIXTURES = _ROOT / "fixtures"
R_REFERENCE = _ROOT / "r_reference"
