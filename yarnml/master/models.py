"""Watching a service's folder of versions."""

import asyncio
from collections.abc import AsyncIterator

from yarnml.errors import YarnmlError
from yarnml.hadoop.storage import Location
from yarnml.protocol.service import Version
from yarnml.shipping.versions import versions

_POLL_SECONDS = 1
_PATIENCE_SECONDS = 60


async def listings(url: str) -> AsyncIterator[tuple[list[Version], str | None]]:
    """What the folder holds, or else why that is unknown, whenever it changes."""
    told: tuple[list[Version], str | None] | None = None
    while True:
        listing = asyncio.ensure_future(asyncio.to_thread(_list, url))
        if not (await asyncio.wait([listing], timeout=_PATIENCE_SECONDS))[0]:
            yield (told := ([], f"{url} has not answered in {_PATIENCE_SECONDS}s"))
        if (found := await listing) != told:  # however long it takes, since another try would only take another thread
            yield (told := found)
        await asyncio.sleep(_POLL_SECONDS)


def _list(url: str) -> tuple[list[Version], str | None]:
    try:
        return versions(Location.parse(url)), None
    except YarnmlError as error:
        return [], str(error)
