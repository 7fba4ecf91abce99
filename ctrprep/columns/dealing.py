"""Deals rows out to files, so that each share has all the rows of its keys."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
import pyarrow as pa

from ctrprep import fs
from ctrprep.columns.arrow_arrays import numbers_of, to_arrow
from ctrprep.columns.arrow_streams import StreamWriter, stored_batches

_GATHERED_BYTES = 16 * 2**20  # so that each share's piece of a batch is not tiny


def deal(batches: Iterable[Any], shares: int, folder: str, name: str, by: str = "hash") -> None:
    """Each share keeps its rows in order. The column `by` has a number for each key."""
    with ExitStack() as opened:
        paths = (_path(folder, name, share) for share in range(shares))
        writers = [opened.enter_context(closing(StreamWriter(path))) for path in paths]
        for batch in _gathered(batches):
            owners = (numbers_of(batch[by]).astype(np.uint64) % np.uint64(shares)).astype(np.uint16)
            ordered, start = batch.take(to_arrow(np.argsort(owners, kind="stable"))), 0
            for writer, count in zip(writers, np.bincount(owners).tolist(), strict=False):
                if count:
                    writer.write(ordered.slice(start, count))
                start += count


def dealt(folders: Iterable[str], name: str, share: int) -> Iterator[Any]:
    for folder in folders:
        yield from stored_batches(_path(folder, name, share))


def _gathered(batches: Iterable[Any]) -> Iterator[Any]:
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes) >= _GATHERED_BYTES:
            yield pa.concat_batches(held)
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)


def _path(folder: str, name: str, share: int) -> str:
    return fs.join(folder, f"{name}-share-{share}.arrows")
