"""`yarnml.data.open`: checking what was asked for, and putting the parts together."""

import codecs
import dataclasses
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow.compute as pc

from yarnml.data import formats, job
from yarnml.data.columns import parse_types
from yarnml.data.dataset import Dataset, Dealing
from yarnml.data.errors import DataError, needing
from yarnml.data.files import Files
from yarnml.data.filters import Filter
from yarnml.data.formats.base import CsvOptions, Hints
from yarnml.data.leasing import LeasedDataset
from yarnml.data.listing import list_files
from yarnml.data.partitions import partitions_of
from yarnml.data.positions import Position
from yarnml.data.ranks import find_homes, find_rank
from yarnml.data.scanner import Scanner
from yarnml.errors import UsageError, suggestion
from yarnml.protocol.asking import has_agent
from yarnml.protocol.inputs import KAFKA_SCHEME, DataSettings, InputPlan
from yarnml.protocol.units import parse_memory
from yarnml.protocol.variables import variable_name

if TYPE_CHECKING:
    from yarnml.data.kafka.stream import Stream

_CACHES = ("job", "node", "none")


def open(
    source: str | os.PathLike[str],
    *,
    format: str | None = None,
    columns: Sequence[str] | None = None,
    filters: Sequence[Any] | None = None,
    types: Mapping[str, Any] | None = None,
    csv: Mapping[str, Any] | None = None,
    skip_damaged: bool = False,
    shuffle: bool = False,
    seed: int = 0,
    shuffle_buffer: str | int = "128m",
    rank: int | None = None,
    ranks: int | None = None,
    even: bool = True,
    position: Position | None = None,
    cache: str | os.PathLike[str] | None = None,
    cache_size: str | int | None = None,
    storage_options: Mapping[str, Any] | None = None,
    decoder: Callable[[bytes], Mapping[str, Any]] | None = None,
    kafka: Mapping[str, Any] | None = None,
) -> "Dataset | Stream":
    """Opens an input of the job by its name, or any URL, path or glob. See docs/data.md, and docs/kafka.md."""
    if columns is not None and (isinstance(columns, str) or not len(columns)):
        raise UsageError('`columns` is a list of one name or more, such as ["label"]. Leave it out to read them all.')
    if not isinstance(seed, int):
        raise UsageError("`seed` is a whole number, and the same on every rank.")
    if not (isinstance(cache, os.PathLike | None) or cache in _CACHES or "/" in str(cache)):
        raise UsageError('`cache` is "job", "node", "none" or a folder, such as "./cache".')
    row_filter = Filter.parse([] if filters is None else filters)
    hints = Hints(parse_types(types or {}), _csv_options(csv or {}), chosen=columns is not None)
    rank, ranks = find_rank(rank, ranks)
    buffer = _bytes("shuffle_buffer", shuffle_buffer)
    dealing = Dealing(rank, ranks, even, seed if shuffle else None, buffer, find_homes(rank, ranks), has_agent())
    capacity = None if cache_size is None else _bytes("cache_size", cache_size)
    options, settings = dict(storage_options or {}), job.settings()

    name, declared = _resolve(source, settings)
    if declared.url.startswith(KAFKA_SCHEME):
        with needing("Reading Kafka", "confluent-kafka numpy"):
            from yarnml.data.kafka.opening import open_stream
        shape = format, decoder, columns, row_filter, hints.types
        return open_stream(name or "data", declared, kafka or {}, *shape, dealing, position)
    if decoder or kafka:
        raise UsageError("`decoder` and `kafka` are for a topic, and this input is files. Leave them out.")
    if format is not None and format not in formats.FORMATS:
        raise UsageError(f'There is no format "{format}"; {suggestion(str(format), formats.FORMATS)}')
    label = _label(name)
    listing = job.snapshot(settings, name) if settings and name else list_files(declared.url, label, options)
    cache = cache or declared.cache
    place = job.cache_place(settings, cache if cache in _CACHES else Path(cache).expanduser().absolute(), capacity)
    partitions = partitions_of(listing.names, hints.types)
    if (mask := row_filter.mask(partitions)) is not None:
        listing, partitions = listing.only(pc.indices_nonzero(mask).to_pylist()), partitions.filter(mask)
        if not any(listing.sizes):
            raise DataError(f"{label} has no partition with data that passes `filters`. Check their values.")
    files = Files(listing, options, place)
    scanner = Scanner(
        files,
        format or declared.format or formats.detect(files, label),
        partitions,
        None if columns is None else list(columns),
        row_filter,
        hints,
        label=label,
        shuffle_buffer=dealing.buffer if shuffle else None,
        skip_damaged=skip_damaged,
    )
    kind = LeasedDataset if dealing.has_master and ranks > 1 and not even else Dataset
    return kind(scanner, listing, dealing, name or "data", position, declared.url)


def _resolve(source: str | os.PathLike[str], settings: DataSettings | None) -> tuple[str | None, InputPlan]:
    """Its name if it has one, and what the spec says of it."""
    if not isinstance(source, str | os.PathLike) or not (url := os.fspath(source)):
        raise UsageError("Give open() one input's name, URL, path or glob. A glob can list several, as in {a,b}.")
    inputs = settings.inputs if settings else {}
    name = url if url in inputs else next((name for name, each in inputs.items() if each.url == url), None)
    if name:
        return name, inputs[name]
    if isinstance(source, str) and re.fullmatch(r"[\w-]+", source):
        if not settings and (given := os.environ.get(variable_name("INPUT", source))):
            name, url = source, given
        elif not Path(source).exists():
            outside = f"give a URL, or outside a job set {variable_name('INPUT', source)} to one."
            way_out = suggestion(source, inputs) if inputs else f"declare it under the spec's `inputs`, {outside}"
            raise DataError(f'There is no input, file or folder called "{source}"; {way_out}')
    return name, InputPlan(url)


def _label(name: str | None) -> str:
    return f'The input "{name}"' if name else "The input"


def _bytes(option: str, amount: str | int) -> int:
    if str(amount).isdecimal() and int(amount) >= 1 << 20:
        raise UsageError(f'`{option}`: a bare number is MiB, and {amount} looks like bytes. Write it like "64m".')
    try:
        return parse_memory(str(amount)) << 20
    except ValueError as error:
        raise UsageError(f"`{option}`: {error}.") from None


def _csv_options(given: Mapping[str, Any]) -> CsvOptions:
    known = [field.name for field in dataclasses.fields(CsvOptions)]
    for key, value in given.items():
        if key not in known:
            raise UsageError(f'`csv` has no option "{key}"; {suggestion(key, known)}')
        if key in ("delimiter", "decimal", "thousands") and not (isinstance(value, str) and len(value) == 1):
            raise UsageError(f"`csv`'s {key} is one character.")
    options = CsvOptions(**given)
    if options.header not in (None, True) and not (isinstance(options.header, list | tuple) and options.header):
        raise UsageError("`csv`'s header is True, or for files without one, a list of names.")
    if options.skip_rows is not None and (not isinstance(options.skip_rows, int) or options.skip_rows < 0):
        raise UsageError("`csv`'s skip_rows is a number of lines.")
    if options.decimal and options.decimal == options.thousands:
        raise UsageError("`csv`'s decimal and thousands must differ.")
    try:
        codecs.lookup(options.encoding or "utf-8")
    except LookupError:
        raise UsageError(f'There is no encoding "{options.encoding}". Try cp1252, latin-1 or utf-16.') from None
    return options
