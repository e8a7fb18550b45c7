"""One process's share in an inference, from claiming the folder until it is whole."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import pyarrow as pa

from yarnml import task
from yarnml.data import columns, job
from yarnml.data.background import threads
from yarnml.data.errors import without_secrets
from yarnml.data.inference.destination import locate
from yarnml.data.inference.folder import Folder, claim, part_name
from yarnml.data.inference.leases import Leases, once
from yarnml.data.inference.manifest import Recipe
from yarnml.data.inference.predictions import as_columns
from yarnml.data.inference.reading import Reader
from yarnml.data.inference.schema import Shaper, readable_schema
from yarnml.data.inference.writing import UPLOADS, Writer
from yarnml.data.listing import Listing
from yarnml.data.scanner import Scanner
from yarnml.errors import UsageError
from yarnml.protocol.asking import has_agent
from yarnml.protocol.units import counted

_SMALL_FILE_THREADS = 64

_finished_in_this_job: set[str] = set()


@dataclass(frozen=True)
class Request:
    function: Callable[[pa.RecordBatch], Any]
    destination: str | os.PathLike[str]
    keep: Sequence[str]
    batch_size: int
    overwrite: bool
    version: str | int | None

    def check(self, schema: pa.Schema, ranks: int) -> None:
        if not callable(self.function):
            raise UsageError("infer() takes a function of a batch first, and then the destination.")
        if isinstance(self.keep, str):
            raise UsageError(f'`keep` is a list of columns, such as ["{self.keep}"].')
        columns.require(self.keep, dict(zip(schema.names, schema.types, strict=True)), "What was opened")
        if not isinstance(self.batch_size, Integral) or self.batch_size < 1:
            raise UsageError(f"A batch cannot have {self.batch_size!r} rows. Pass a whole number from 1.")
        if not isinstance(self.version, str | Integral | None):
            raise UsageError("`version` is text or a whole number that changes when the model does.")
        if ranks > 1 and not has_agent():
            raise UsageError("Ranks share an inference through their job's master. Run in a job, or pass ranks=1.")


def infer(request: Request, scanner: Scanner, url: str, listing: Listing) -> None:
    others = _other_inputs(url)
    place = locate(request.destination, dict([(url, listing), *others.values()]))
    recipe = Recipe(
        source=without_secrets(listing.root),
        files=listing.digest(),
        reading=_digest(scanner.description, [(*shard.files, shard.part, shard.parts) for shard in scanner.shards]),
        keep=list(request.keep),
        version=None if request.version is None else str(request.version),
        inputs={name: _digest(files.root, files.digest()) for name, (_, files) in others.items()},
        params=task.params(),
    )
    work, job_id, shards = _digest(place, recipe), os.environ.get("YARNML_JOB_ID"), len(scanner.shards)
    if work in _finished_in_this_job:  # the master could not tell this call from a restarted task's first
        raise UsageError(f"This job has already written {place}. Choose another destination, or another `version`.")

    claiming = partial(claim, place, recipe, shards, job_id, request.overwrite)
    manifest_id, missing = once(f"claim {work}", claiming, f"prepare {place}")
    folder = Folder(place, manifest_id)
    with Leases(f"score {work}", len(missing)) as leases:
        _score(request, scanner, folder, missing, leases)
    empty = [shard for shard, rows in zip(missing, leases.results, strict=True) if not rows]
    when_empty = readable_schema(pa.schema(map(scanner.schema.field, request.keep or scanner.schema.names)))
    once(f"finish {work}", partial(folder.finish, shards, empty, job_id, when_empty), f"finish {place}")
    task.report(progress=1.0)
    if has_agent():
        _finished_in_this_job.add(work)


def _score(request: Request, scanner: Scanner, folder: Folder, missing: list[int], leases: Leases) -> None:
    """Returns only once every shard is done, by whichever rank: a chief that left earlier would end the job."""
    settings, shaper = job.settings(), Shaper(folder, request.keep)
    with (
        threads(1) as ahead,
        threads(_SMALL_FILE_THREADS) as small_files,
        threads(1) as encoder,
        threads(UPLOADS) as uploaders,
    ):
        reader = Reader(scanner, missing, leases, ahead, small_files)
        writer = Writer(folder, Path(settings.job_cache).parent if settings else None, encoder, uploaders)

        def report() -> None:
            task.report(progress=1 - leases.missing / len(scanner.shards), rows_scored=reader.rows_done)

        def next_unit() -> int | None:
            if (unit := leases.take()) is not None:
                return unit
            writer.drain()
            return leases.wait(lambda: f"other tasks to score {counted(leases.missing, 'shard')}", report)

        try:
            while (first := next_unit()) is not None:
                for unit, batches in reader.units(first, int(request.batch_size)):
                    before = reader.rows_done
                    for batch in batches:
                        writer.write(shaper.joined(batch, *as_columns(request.function(batch), len(batch))))
                        report()
                    writer.end_part(part_name(missing[unit]), partial(leases.finish, unit, reader.rows_done - before))
        except Exception:
            with suppress(Exception):  # the first error is the cause
                writer.drain()  # what is scored need not be scored again
            raise
        report()


def _other_inputs(url: str) -> dict[str, tuple[str, Listing]]:
    """By name, each with its URL. A model may be among them."""
    if not (settings := job.settings()):
        return {}
    return {
        name: (plan.url, job.snapshot(settings, name))
        for name, plan in settings.inputs.items()
        if plan.url != url and Path(settings.listings, name).exists()
    }


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
