"""The library's messages name Python's arguments. At a terminal they must name the command's options."""

import re
import shlex
from collections.abc import Container

from covadjust.cli.method_options import flag

# Where the command has another word for the thing.
_PHRASES = {
    "method chooses among": "--interval chooses among",
    "target='all'": "--estimand ATE",
    "fit.robust(cluster=...)": "--cluster",
    ".robust()": "--robust HC3",
    "For none, pass [].": "For none, give 1.",
    "trim, or ipw with": "--trim, or --method ipw with",
    "covadjust.firth": "--model firth",
    "firth=True": "--model firth",
    "use bootstrap_selection": "use --method backward",
    "seed (unless an RRandom or 'per-replicate')": "--seed",
    "infinity (math.inf)": "inf",
    "a pair (low, high)": "low,high",
    "pass them all and use subset": "pass them all and use --subset",
    "bayes_ipw": "bayes-ipw",
}
_QUOTED = r"""'[^']*'|"[^"]*\""""
_WORD = re.compile(
    rf"""(?P<phrase>{"|".join(map(re.escape, _PHRASES))})
    | (?<![\w-])(?P<name>[a-z][a-z_]*)=(?P<value>{_QUOTED}|\([^()]*\)|\[[^][]*\]|[-\w]+(?:\.\d+)?|)
    | (?<!\w)(?:{_QUOTED})  # the user's own text
    | (?<![\w./-])(?P<bare>[a-z][a-z_]*)\b(?![\w/(]|\.\w)""",
    re.VERBOSE,
)
_STARTS_SENTENCE = re.compile(r"(?:^|[.?] |\S+\.\w+: )\Z")
_IS_ABOUT_AN_ARGUMENT = re.compile(r" (?:must|applies|does not apply|names|is missing|has only|takes)\b")


def _option_for(argument: str, message: str) -> str:
    """Several functions have a `method`, and the command has an option for each."""
    if argument == "method" and "'mcmc'" in message:
        return "search"
    if argument == "method" and re.search("'(wald|percentile)'", message):
        return "interval"
    return "robust" if argument == "cov_type" else argument


def _with_value(name: str, value: str) -> str:
    if value in ("True", ""):
        return flag(name)
    if value == "False":
        return flag(f"no_{name}")
    if value[0] in "([":
        value = ",".join(item.strip(" '\"") for item in value[1:-1].split(","))
    elif value[0] in "'\"":
        value = value[1:-1]
    return f"{flag(name)} {shlex.quote(value)}"


def in_command_words(message: str, options: Container[str]) -> str:
    """A message with n_boot=500 as --n-boot 500, if that is one of the command's `options`."""

    def respelt(match: re.Match[str]) -> str:
        if match["phrase"]:
            return _PHRASES[match["phrase"]]
        if match["name"] and (option := _option_for(match["name"], message)) in options:
            return _with_value(option, match["value"])
        if match["bare"] in options:
            starts_sentence = _STARTS_SENTENCE.search(message, 0, match.start())
            is_subject = starts_sentence and _IS_ABOUT_AN_ARGUMENT.match(message, match.end())
            if is_subject or "_" in match["bare"]:
                return flag(match["bare"])
        return match[0]

    return _WORD.sub(respelt, message)
