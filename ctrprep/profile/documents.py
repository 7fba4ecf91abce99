"""The stored form of checks and profiles: JSON with a format version, and arrays packed into text."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from enum import Enum
from typing import Any

import numpy as np
from isal import isal_zlib

from ctrprep.errors import StorageError, require_known_version

# Covers the hashing and the buckets too. Version 2 adds the sample of rows, and the list of files.
# Version 3 adds blocked days, the columns' links to the tasks, and exact quantiles.
# Version 4 joins the arrays of a profile's columns.
FORMAT_VERSION = 4


def to_bytes(**content: Any) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, **content}, default=_plain).encode()


@contextmanager
def reading(content: bytes, *, file: str | None = None, hint: str = "") -> Iterator[dict[str, Any]]:
    """Open a stored document. Whatever turns out to be missing or malformed in it is a StorageError."""
    try:
        document = json.loads(content, object_hook=_unpack)
        require_known_version(document.pop("format_version"), FORMAT_VERSION, file)
        yield document
    except (AttributeError, KeyError, TypeError, ValueError, isal_zlib.error) as error:  # type: ignore[misc]
        raise StorageError(f"The stored result is damaged ({error!r}).", hint=hint, file=file) from error


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return vars(value)
    if isinstance(value, Enum):
        return value.name
    packed = isal_zlib.compress(value.astype(value.dtype.newbyteorder("<")).tobytes(), 1)
    return {"$array": base64.b64encode(packed).decode(), "dtype": value.dtype.name, "shape": value.shape}


def _unpack(entry: dict[str, Any]) -> Any:
    if "$array" not in entry:
        return entry
    content = isal_zlib.decompress(base64.b64decode(entry["$array"]))
    stored = np.frombuffer(content, np.dtype(entry["dtype"]).newbyteorder("<"))
    return stored.astype(entry["dtype"]).reshape(entry["shape"])
