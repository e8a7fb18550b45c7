"""The output's folder: claiming it, adding files that never replace one another, and declaring it whole."""

import logging
import re
import uuid
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from yarnml.data.errors import DataError
from yarnml.data.inference.manifest import Manifest, Recipe
from yarnml.errors import ClusterError
from yarnml.hadoop.storage import Location, target_of_partial
from yarnml.protocol.status import some_of
from yarnml.protocol.units import counted

# The underscore hides these from Spark, Hive and pyarrow.
MANIFEST = "_yarnml.json"
SCHEMA = "_common_metadata"
SUCCESS = "_SUCCESS"
TEMPORARY = "_temporary"

_DISPOSABLE = re.compile(r".*\.(parquet|parq|pq|crc)|_(SUCCESS|metadata|(started|committed)_\d+)")

log = logging.getLogger("yarnml")


def part_name(shard: int) -> str:
    return f"part-{shard:05}.parquet"


def claim(place: Location, recipe: Recipe, shards: int, job: str | None, overwrite: bool) -> tuple[str, list[int]]:
    """The manifest's id, and the shards that are still to do. Safe to repeat, however far it came."""
    if (info := place.info()) and info["type"] != "directory":
        raise DataError(f"{place} is a file, and the output is a folder. Choose another destination.")
    names = set(place.children())
    found, obstacle = _judge(place, names, recipe, shards, job)
    is_own = found is not None and job is not None and found.job == job and not obstacle
    has_output = not all(map(_is_scaffolding, names))
    if found and not obstacle and (is_own or (has_output and not overwrite)):
        return found.id, _resume(place, found, names, shards)
    if has_output and not overwrite:
        raise DataError(f"{place} {obstacle}. Pass overwrite=True to replace it, or choose another destination.")
    if names:
        _set_aside(place)
    manifest = Manifest(uuid.uuid4().hex, job, recipe)
    try:
        (place / MANIFEST).write_promptly(manifest.to_bytes(), replace_existing=False)
    except FileExistsError:
        raise DataError(f"Another job has just begun to write {place}. Choose another destination.") from None
    return manifest.id, list(range(shards))


class Folder:
    """A folder that is claimed. Once it has been begun afresh by another, nothing can be added through this."""

    def __init__(self, place: Location, manifest_id: str) -> None:
        self.place, self._id = place, manifest_id

    def add(self, name: str, content: bytes | Iterable[bytes], *, replace_existing: bool = False) -> bool:
        """False if another run has added it first."""
        upload, target = self.place / TEMPORARY / uuid.uuid4().hex, self.place / name
        try:
            if isinstance(content, bytes):
                upload.write_until_readable(content)
            else:
                upload.write(content)
            # In this order: if the folder is set aside after the check, the upload goes with it, and the rename fails.
            self._manifest()
            upload.rename(target, replace_existing=replace_existing)
        except (FileExistsError, ClusterError, DataError):
            with suppress(ClusterError):
                upload.remove()
            self._manifest()
            if replace_existing or not target.exists():
                raise
            return False
        return True

    def schema(self) -> pa.Schema | None:
        stored = self.place / SCHEMA
        return pq.read_schema(pa.BufferReader(stored.read())) if stored.exists() else None

    def settle_schema(self, proposed: pa.Schema) -> pa.Schema:
        """The first to be proposed holds for every part."""
        pq.write_metadata(proposed, footer := pa.BufferOutputStream())
        return proposed if self.add(SCHEMA, footer.getvalue().to_pybytes()) else self.schema()

    def finish(self, shards: int, empty: Collection[int], job: str | None, when_empty: pa.Schema) -> None:
        """Safe to repeat. `empty` are the shards in which this job found no row."""
        stored, names = self._manifest(), set(self.place.children())
        manifest = replace(stored, job=job, empty=sorted({*stored.empty, *empty}))
        if missing := _missing(manifest, names, shards):
            raise DataError(
                f"{self.place} has lost {some_of([part_name(shard) for shard in missing])} since it was written. "
                "Run the job again, which does only what is missing."
            )
        if len(manifest.empty) == shards:
            log.warning(
                "The input has no row to score, so %s has no rows, and none of the function's columns.", self.place
            )
            pq.write_table(when_empty.empty_table(), part := pa.BufferOutputStream())
            self.add(part_name(0), [part.getvalue().to_pybytes()])  # Spark cannot read a folder without a file
        if SUCCESS not in names:
            if manifest != stored:
                self.add(MANIFEST, [manifest.to_bytes()], replace_existing=True)
            self.add(SUCCESS, [])
        for leftover in (self.place / TEMPORARY, _aside(self.place)):
            try:
                leftover.remove()
            except ClusterError as error:
                log.warning("The output is whole, but a temporary folder was left behind. %s", error)

    def _manifest(self) -> Manifest:
        stored = self.place / MANIFEST
        with suppress(DataError):
            if stored.exists() and (manifest := Manifest.from_bytes(stored.read())).id == self._id:
                return manifest
        is_local = " A local folder must be one that all the job's nodes share." * self.place.is_local
        raise DataError(
            f"{self.place} was removed, or another job has begun it afresh. Let one job write it.{is_local}"
        )


def _judge(
    place: Location, names: set[str], recipe: Recipe, shards: int, job: str | None
) -> tuple[Manifest | None, str | None]:
    """Its manifest, and why this run cannot go on from what is there."""
    if MANIFEST not in names:
        return None, f"already holds {some_of(sorted(names))}"
    try:
        found = Manifest.from_bytes((place / MANIFEST).read())
    except DataError as error:
        return None, str(error)
    if difference := found.recipe.difference_from(recipe):
        return found, f"holds output that was made with {difference}"
    if foreign := sorted(name for name in names - set(map(part_name, range(shards))) if name[0] not in "._"):
        return found, f"also holds {some_of(foreign)}, which infer() did not write"
    if SUCCESS in names and not recipe.tells_the_model and (job is None or found.job != job):
        return found, "holds an earlier run's whole output, with no `version` to tell whether its model was this one"
    return found, None


def _resume(place: Location, manifest: Manifest, names: set[str], shards: int) -> list[int]:
    if missing := _missing(manifest, names, shards):
        (place / SUCCESS).remove()
    log.warning("Resuming %s, which lacks %d of %s.", place, len(missing), counted(shards, "shard"))
    return missing


def _missing(manifest: Manifest, names: set[str], shards: int) -> list[int]:
    empty = set(manifest.empty)
    return [shard for shard in range(shards) if shard not in empty and part_name(shard) not in names]


def _is_scaffolding(name: str) -> bool:
    """What a run leaves that fails before its first part."""
    return name in (MANIFEST, SCHEMA, TEMPORARY) or target_of_partial(name) == MANIFEST


def _set_aside(place: Location) -> None:
    if precious := _first_precious(place):
        raise DataError(
            f"{place} is not overwritten, since {precious.path.removeprefix(place.path + '/')} in it is neither a "
            "Parquet file nor a partition of them. Remove the folder yourself, or choose another destination."
        )
    _aside(place).make_folder()
    place.rename(kept := _aside(place) / uuid.uuid4().hex)
    log.warning("What %s held is kept in %s until the new output is whole.", place, kept)


def _aside(place: Location) -> Location:
    return place.parent / f".{place.name}.replaced"


def _first_precious(folder: Location) -> Location | None:
    for name, entry in folder.children().items():
        if entry["type"] == "directory" and "=" in name:
            if precious := _first_precious(folder / name):
                return precious
        elif not _is_scaffolding(name) and not (entry["type"] == "file" and _DISPOSABLE.fullmatch(name)):
            return folder / name
    return None
