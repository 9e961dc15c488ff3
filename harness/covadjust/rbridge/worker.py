"""The child process that holds R. It runs as a script, in any Python that has rpy2.

It imports nothing else from outside the standard library: rpy2 cannot load a conda R once NumPy is
loaded. Requests and replies are pickled builtins on standard input and output. An R object travels
as (type, values, attributes), with numbers as their raw bytes, which keeps NA and NaN apart.
"""

import ctypes
import os
import pickle
import sys
from array import array
from typing import Any

_RUNNER = """
function(files, name, arguments) {
  if (capabilities("ICU")) icuSetCollate(locale = "root")
  warned <- character()
  keep <- function(w) { warned <<- c(warned, conditionMessage(w)); invokeRestart("muffleWarning") }
  plain <- function(x) {
    if (is.null(x)) return(x)
    if (is.language(x)) return(paste(deparse(x, width.cutoff = 500L), collapse = " "))
    if (!typeof(x) %in% c("logical", "integer", "double", "character", "list")) return(NULL)
    kept <- lapply(attributes(x), plain)
    attributes(x) <- NULL
    values <- if (is.list(x)) lapply(x, plain) else if (is.character(x)) enc2utf8(x) else x
    list(values, Filter(Negate(is.null), kept))
  }
  outcome <- tryCatch(withCallingHandlers({
    scope <- new.env(parent = globalenv())
    for (file in files) source(file, local = scope, encoding = "UTF-8")
    list(plain(do.call(get(name, scope), arguments, quote = TRUE, envir = scope)), character())
  }, warning = keep), error = function(e) list(NULL, conditionMessage(e)))
  loaded <- sort(loadedNamespaces())
  versions <- vapply(loaded, function(package) unname(getNamespaceVersion(package)), "")
  c(outcome, list(warned, c("R", loaded), c(as.character(getRversion()), unname(versions))))
}
"""


def _to_r(r: Any, item: Any) -> Any:
    kind, values, attributes = item
    if kind == "null":
        return r.NULL
    if kind == "list":
        vector = r.ListSexpVector([_to_r(r, value) for value in values])
    elif kind == "character":
        vector = r.StrSexpVector([r.NA_Character if value is None else value for value in values])
    else:
        maker = {"double": r.FloatSexpVector, "integer": r.IntSexpVector, "logical": r.BoolSexpVector}[kind]
        numbers = array("d" if kind == "double" else "i", values)
        vector = maker.from_memoryview(memoryview(numbers)) if numbers else maker([])
    if not attributes:
        return vector
    named = r.ListSexpVector([_to_r(r, value) for value in attributes.values()])
    return r.baseenv["attributes<-"](vector, r.baseenv["names<-"](named, r.StrSexpVector(list(attributes))))


def _from_r(r: Any, pair: Any) -> Any:
    if pair is r.NULL or pair.typeof == r.RTYPES.NILSXP:
        return ("null", None, {})
    if pair.typeof == r.RTYPES.STRSXP:  # deparsed code
        return ("character", list(pair), {})
    vector, kept = pair
    attributes = {name: _from_r(r, value) for name, value in zip(kept.names, kept, strict=True)} if len(kept) else {}
    if vector.typeof == r.RTYPES.VECSXP:
        return ("list", [_from_r(r, value) for value in vector], attributes)
    if vector.typeof == r.RTYPES.STRSXP:
        return ("character", [value if isinstance(value, str) else None for value in vector], attributes)
    kind = {r.RTYPES.REALSXP: "double", r.RTYPES.INTSXP: "integer", r.RTYPES.LGLSXP: "logical"}[vector.typeof]
    # rpy2's memoryview() gives up a reference to None that it does not hold. Python 3.11 aborts when none are left.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(None))
    return (kind, vector.memoryview().tobytes() if len(vector) else b"", attributes)


def main() -> None:
    """Answer requests until standard input closes."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # R must neither read nor print on our channels
    os.dup2(2, 1)
    from rpy2 import rinterface as r

    r.initr(interactive=False)
    runner = r.evalr(f"local({_RUNNER}, new.env(parent = .BaseNamespaceEnv))")  # a script cannot mask what it calls
    reply: Any = "ready"
    while True:
        sys.stdout.flush()
        pickle.dump(reply, replies, protocol=4)
        replies.flush()
        try:
            files, name, arguments = pickle.load(requests)
        except EOFError:
            return
        value, error, warned, packages, versions = runner(
            r.StrSexpVector(files), r.StrSexpVector([name]), _to_r(r, arguments)
        )
        reply = _from_r(r, value), list(error), list(warned), dict(zip(packages, versions, strict=True))


if __name__ == "__main__":
    main()
