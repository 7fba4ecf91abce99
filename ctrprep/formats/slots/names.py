"""A hash table from slot names to parts, looked up a word at a time."""

from collections.abc import Mapping

import numpy as np

from ctrprep.columns.kernels.vectors import Bytes, Word, load_word, low_bits, signed
from ctrprep.columns.text import Text
from ctrprep.formats.slots.plan import Records
from ctrprep.jit import inline, kernel

UNKNOWN = -1

_ENTRY = np.dtype(
    [("key", np.uint64), ("part", np.int32), ("start", np.int32), ("size", np.int64)], align=True
)
_GOLDEN_RATIO = Word(0x9E3779B97F4A7C15)
_ENTRIES_PER_NAME = 8  # so sparse that a second probe, and its mispredicted branch, is rare


def name_table(parts: Mapping[str, int]) -> tuple[Records, Bytes]:
    """The entries, and the spellings that they point into."""
    names = Text.from_strings(parts)
    entries = np.zeros(1 << (_ENTRIES_PER_NAME * len(parts)).bit_length(), _ENTRY)
    entries["part"] = UNKNOWN
    for part, start, end in zip(parts.values(), names.starts.tolist(), names.ends.tolist(), strict=True):
        _insert(entries, names.data, start, end, part)
    return entries, names.data


@inline
def find_part(entries: Records, spellings: Bytes, data: Bytes, start: int, end: int) -> int:
    key = _key(data, start, end)
    at = _home(entries, key)
    while True:
        entry = entries[at]
        if entry.part == UNKNOWN:
            return UNKNOWN
        if entry.key == key and entry.size == end - start and _same(spellings, entry.start, data, start, end):
            return signed(entry.part)
        at = (at + 1) & (len(entries) - 1)


@kernel
def _insert(entries: Records, spellings: Bytes, start: int, end: int, part: int) -> None:
    key = _key(spellings, start, end)
    at = _home(entries, key)
    while entries[at].part != UNKNOWN:
        at = (at + 1) & (len(entries) - 1)
    entry = entries[at]
    entry.key, entry.part, entry.start, entry.size = key, part, start, end - start


@inline
def _key(data: Bytes, start: int, end: int) -> Word:
    """A name of up to 8 bytes is its own key."""
    key = Word(0)
    while end - start > 8:
        key = (key + load_word(data, start)) * _GOLDEN_RATIO
        start += 8
    return Word(key + (load_word(data, start) & low_bits(8 * (end - start))))


@inline
def _home(entries: Records, key: Word) -> int:
    mixed = (key ^ (key >> Word(32))) * _GOLDEN_RATIO
    return signed(mixed >> Word(40)) & (len(entries) - 1)


@inline
def _same(spellings: Bytes, at: int, data: Bytes, start: int, end: int) -> bool:
    """Whether two names of one size and key are equal. If all but their last words are, so are those."""
    for offset in range(0, end - start - 8, 8):
        if load_word(spellings, at + offset) != load_word(data, start + offset):
            return False
    return True
