"""R's .rds and .RData files. Nothing in one is run."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.data.extras import require
from covadjust.data.request import Cells, Request


def _integer64(bits: Any, attributes: Mapping[str, Any]) -> Any:
    """bit64 stores its integers in the bits of doubles."""
    values = np.asarray(bits).view(np.int64)
    return np.where(values == np.iinfo(np.int64).min, np.nan, values)


def _columns(name: str, values: Any) -> Iterator[tuple[str, Any]]:
    """A matrix, such as scale() returns, gives its columns. Lists give nothing that a model could use."""
    if isinstance(values, pd.Categorical):
        yield name, values.rename_categories(str)
    elif hasattr(values, "shape") and not isinstance(values, pd.DataFrame):
        array = np.ma.asarray(getattr(values, "values", values))
        parts = array.reshape(len(array), -1).T if array.size else [array]
        for k, part in enumerate(parts, 1):
            column = pd.Series(part.data, dtype="boolean" if part.dtype == bool else None)
            yield name + f".{k}" * (len(parts) > 1), column.mask(np.ma.getmaskarray(part))


def _saved(parser: Any, root: Any, convert: Any) -> dict[str, Any]:
    """The objects of a workspace by name, or the one object of an .rds file, all unconverted."""
    if root.info.type != parser.RObjectType.LIST:
        return {"data": root}
    objects = {}
    while root.info.type == parser.RObjectType.LIST:
        objects[str(convert(root.tag))], root = root.value
    return objects


def _is_frame(parser: Any, item: Any, convert: Any) -> bool:
    attributes = _saved(parser, item.attributes, convert) if item.attributes else {}
    return "class" in attributes and "data.frame" in convert(attributes["class"])


def read_r(path: Path, request: Request) -> Cells:
    """A data frame, with its factors as they are. Models and functions that were saved beside it are passed."""
    rdata = require("rdata", "files", "Reading an R file")
    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "integer64": _integer64, "data.frame": lambda columns, _: columns}
    converter = rdata.conversion.SimpleConverter(classes, default_encoding=request.encoding or "utf-8")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of classes that it does not know, such as a tibble's
        objects = _saved(rdata.parser, rdata.parser.parse_file(path).object, converter.convert)
        frames = [name for name, item in objects.items() if _is_frame(rdata.parser, item, converter.convert)]
        content = converter.convert(objects[request.choose(frames, [], "data frame")])
    columns = dict(column for name, values in content.items() for column in _columns(str(name), values))
    return Cells(request.spelt(list(columns)), pd.DataFrame(dict(enumerate(columns.values()))))
