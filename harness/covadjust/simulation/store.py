"""A folder with `study.json`, which holds the settings, and a Parquet file in `chunks/` for each finished chunk.

A chunk's name says what it holds and it appears whole or not at all, so there is no index to keep and no lock.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from covadjust.data.atomic import replacing
from covadjust.errors import InputError
from covadjust.simulation.replicates import FIELDS, Chunk, Outcomes
from covadjust.simulation.scenarios import Scenario, key

FORMAT, VERSION = "covadjust-simulation", 1
_MANIFEST, _STAMP = "study.json", b"covadjust-settings"
_ELSEWHERE = "Use the same settings to resume it, or another folder."


@dataclass(frozen=True, eq=False)
class Manifest:
    """All that is needed to read a store, without the study's code."""

    study: str
    seed: int
    reps: int
    chunk: int
    settings: dict[str, Any]
    estimators: list[str]
    reference: str
    estimands: list[str]
    scenarios: list[Scenario]
    truths: list[list[float]]  # by scenario and estimand

    def chunks(self, scenario: int) -> Iterator[Chunk]:
        """Those of one scenario, in order."""
        return (Chunk(scenario, low, min(low + self.chunk, self.reps)) for low in range(0, self.reps, self.chunk))

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("truths", "stamp")}

    @cached_property
    def stamp(self) -> bytes:
        """Marks the chunks. True values are left out, since machines may round them differently."""
        return b"%032x" % key(self._settings())

    def difference(self, wanted: "Manifest") -> str | None:
        """The first setting in which this differs, in words."""
        for name, value in self._settings().items():
            if value != (other := getattr(wanted, name)):
                if name == "scenarios":
                    return f"other scenarios ({len(value):,}, against {len(other):,} now)"
                return f"{name} = {value!r}, not {other!r}"
        return None if np.allclose(self.truths, wanted.truths, rtol=1e-9, atol=1e-12) else "other true values"


@dataclass(frozen=True, eq=False)
class Store:
    """The replicates of one run. Several processes may write to it at once."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Store":
        """One that exists."""
        path = folder / _MANIFEST
        try:
            content = json.loads(path.read_bytes())
            if content["format"] != FORMAT:
                raise KeyError(FORMAT)
            if (version := content["version"]) <= VERSION:
                return cls(folder.resolve(), Manifest(*(content[field.name] for field in fields(Manifest))))
        except OSError as error:
            raise InputError(f"'{path}' cannot be read: {error.strerror}. Name a folder that simulate wrote.") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"'{path}' is not a simulation's manifest. Restore it, or use another folder.") from None
        raise InputError(
            f"The store '{folder}' has format {version}, and this release reads {VERSION}. Upgrade covadjust."
        )

    @classmethod
    def prepare(cls, folder: Path, manifest: Manifest) -> "Store":
        """A new store, or the one that was begun there with the same settings."""
        # Listed before the manifest is looked for: another shard may be making the store, and writes that first.
        foreign = [name for name in ("summary.csv", "chunks") if (folder / name).exists()]
        try:
            if not (folder / _MANIFEST).exists():
                if foreign:
                    raise InputError(f"'{folder}' holds '{foreign[0]}' but is not a store. Use another folder for out.")
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / _MANIFEST) as file:
                    file.write(json.dumps({"format": FORMAT, "version": VERSION} | asdict(manifest)).encode())
            store = cls.open(folder)
            if difference := store.manifest.difference(manifest):
                raise InputError(f"The store '{folder}' was made with {difference}. {_ELSEWHERE}")
            (folder / "chunks").mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"'{folder}' cannot be written: {error.strerror}. Use another folder for out.") from None
        return store

    def path(self, chunk: Chunk) -> str:
        """Where a chunk is, once it is finished."""
        return f"{self.folder}/chunks/{chunk.scenario:06d}-{chunk.start:09d}.parquet"

    def __contains__(self, chunk: Chunk) -> bool:
        return Path(self.path(chunk)).exists()

    def finished(self, scenario: int) -> Iterator[Chunk]:
        """A scenario's saved chunks, in order."""
        return (chunk for chunk in self.manifest.chunks(scenario) if chunk in self)

    def write(self, chunk: Chunk, outcomes: Outcomes) -> None:
        """One row for each replicate, estimand and estimator."""
        replicate, estimand, estimator = np.indices(outcomes.failures.shape).reshape(3, -1)
        columns = {
            "scenario": np.full(len(replicate), chunk.scenario, dtype=np.int64),
            "replicate": replicate.astype(np.int64) + chunk.start,
            "estimand": pa.array(self.manifest.estimands).take(estimand),
            "estimator": pa.array(self.manifest.estimators).take(estimator),
            **{name: outcomes.values[..., j].ravel() for j, name in enumerate(FIELDS)},
            "failure": pa.array(outcomes.failures.ravel(), pa.string()),
            "warning": pa.array(outcomes.warnings.ravel(), pa.string()),
        }
        table = pa.table(columns, metadata={_STAMP: self.manifest.stamp})
        with replacing(Path(self.path(chunk))) as file:
            labels = [name for name in columns if name not in FIELDS]
            pq.write_table(table, file, use_dictionary=labels, write_page_checksum=True)

    def table(self, chunk: Chunk) -> pa.Table:
        """A chunk's rows, once they are shown to be whole and this store's own."""
        path = self.path(chunk)
        manifest = self.manifest
        again = "Delete that file and run the study again, which redoes only that chunk."
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                table = file.read(use_threads=False)
        except (OSError, ValueError) as error:
            raise InputError(f"'{path}' is damaged: {error} {again}") from None
        size = (chunk.stop - chunk.start) * len(manifest.estimands) * len(manifest.estimators)
        own = (table.schema.metadata or {}).get(_STAMP) == manifest.stamp and len(table) == size
        if not (own and (table["scenario"][0].as_py(), table["replicate"][0].as_py()) == chunk[:2]):
            raise InputError(f"'{path}' was made with other settings, or renamed. {again}")
        return table

    def read(self, chunk: Chunk) -> Outcomes:
        """What `write` was given."""
        table = self.table(chunk)
        shape = (-1, len(self.manifest.estimands), len(self.manifest.estimators))
        values = np.stack([table[name].to_numpy().reshape(shape) for name in FIELDS], axis=-1)
        return Outcomes(values, *(table[name].to_numpy().reshape(shape) for name in ("failure", "warning")))
