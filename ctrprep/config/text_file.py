"""Reads a settings file as text, however an editor saved it."""

import codecs
import re

from ctrprep.errors import ConfigError
from ctrprep.storage import open_file, storage_errors, without_secrets

MAX_CONFIG_BYTES = 16 << 20
MAX_NESTING = 64

_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def _read_limited(path: str, limit: int) -> bytes:
    path = without_secrets(path)
    with storage_errors(path):
        try:
            with open_file(path) as file:
                content = file.read(limit + 1)
        except (FileNotFoundError, NotADirectoryError):
            raise ConfigError("There is no such file.", file=path) from None
        except IsADirectoryError:
            raise ConfigError("This is a folder, not a file.", file=path) from None
    if len(content) > limit:
        raise ConfigError(
            f"The file is larger than the limit of {limit >> 20} MiB.",
            hint="Is it a data file, given in the wrong place?",
            file=path,
        )
    return content


def read_text(path: str, limit: int = MAX_CONFIG_BYTES) -> str:
    """The text with LF line ends and no BOM. Bytes that are not UTF-8 become surrogate escapes."""
    content = _read_limited(path, limit)
    if content.startswith(_UTF16_MARKS):
        text = content.decode("utf-16", "replace")
    else:
        text = content.decode("utf-8-sig", "surrogateescape")
    return re.sub("\r\n?", "\n", text)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
