"""`--plan`: a command's options from a TOML file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from covadjust.errors import InputError, suggestion

_PATHS = ("data", "report", "scores", "indices")  # relative to the plan's own folder


def _read(path: Path) -> dict[str, Any]:
    from covadjust.data.encoding import decode, detect_encoding

    try:
        raw = path.read_bytes()
        return tomllib.loads(decode(raw, detect_encoding(raw)))
    except OSError as error:
        raise InputError(f"Cannot read the plan {path}: {error.strerror}. Check the path.") from None
    except (tomllib.TOMLDecodeError, RecursionError, InputError) as error:
        advice = 'Write lines such as outcome = "death", and a path with backslashes in single quotes.'
        raise InputError(f"The plan {path} is not TOML: {error}. {advice}") from None


def _word(key: str, value: Any) -> str:
    if isinstance(value, dict | list):
        raise InputError(f"In the plan, '{key}' is nested too deeply. Give it a value, or a list of values.")
    return str(value).upper() if isinstance(value, bool) else str(value)


def _joined(key: str, value: Any) -> str:
    """A list as the command takes it: joined by commas, with quotes around an item that holds one."""
    if not isinstance(value, list):
        return _word(key, value)
    words = [_word(key, item) for item in value]
    return ",".join('"{}"'.format(word.replace('"', '""')) if "," in word else word for word in words)


def _as_typed(key: str, value: Any, is_repeatable: bool) -> str | list[str]:
    """A table such as {age = [99, 999]} stands for the option repeated as COLUMN=A,B."""
    if not is_repeatable:
        return _joined(key, value)
    if isinstance(value, dict):
        return [f"{column}={_joined(key, own)}" for column, own in value.items()]
    return [_word(key, item) for item in (value if isinstance(value, list) else [value])]


def _use_plan(context: Context, path: Path | None) -> Path | None:
    """Its values become the defaults, so that the command line overrides them."""
    if path is None:
        return None
    parameters = {}
    for parameter in context.command.params:
        if parameter.name not in ("plan", "more"):
            parameters[parameter.opts[0].lower().lstrip("-").replace("-", "_")] = parameter
    defaults = {}
    for key, value in _read(path).items():
        name = key.lower().replace("-", "_")
        if name not in parameters:
            raise InputError(f"The plan {path} has '{key}', which is no option. {suggestion(name, parameters)}")
        typed = _as_typed(key, value, parameters[name].multiple)
        defaults[parameters[name].name] = path.parent / Path(str(typed)).expanduser() if name in _PATHS else typed
    context.default_map = defaults
    return path


Plan = Annotated[
    Path | None,
    Option(
        callback=_use_plan,
        is_eager=True,
        metavar="FILE",
        help="A TOML file of these options, and of the data's path. Those typed here override it.",
    ),
]
