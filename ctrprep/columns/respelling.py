"""Rewrites columns of words, numbers and lists as EasyRec reads them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.kernels import respelling
from ctrprep.columns.kernels.respelling import Mask
from ctrprep.columns.kernels.vectors import Bytes
from ctrprep.columns.strings import Vocabulary
from ctrprep.columns.text import Positions, Text, new_bytes
from ctrprep.config.cell_spelling import CellSpelling


def find_words(text: Text, words: Sequence[str]) -> NDArray[np.int64]:
    """Each cell's position among the words, or -1. Spaces around it and ASCII letter case do not count."""
    return Vocabulary(_folded(Text.from_strings(words))).lookup(_folded(text))


def plain_numbers(text: Text, spelling: CellSpelling) -> tuple[Text, Mask]:
    """Numbers with a point and nothing around them, and the cells that hold no number of this spelling."""
    (target, offsets), failed = _room(text), np.empty(len(text), np.bool_)
    marks = ord(spelling.decimal_mark or "."), _bytes(spelling.thousands_mark), _bytes(spelling.unit)
    respelling.write_numbers(text.data, text.starts, text.ends, *marks, target, offsets, failed)
    return Text(target, offsets[:-1], offsets[1:]), failed


def plain_lists(text: Text, spelling: CellSpelling, joiner: str) -> tuple[Text, Mask]:
    """Lists of bare items with `joiner` between them, and the cells that hold no whole list."""
    marks = ord(spelling.list_sep), _bytes(spelling.list_brackets), _bytes(joiner)
    (target, offsets), failed = _room(text, max(len(marks[2]), 1)), np.empty(len(text), np.bool_)
    respelling.write_lists(text.data, text.starts, text.ends, *marks, target, offsets, failed)
    return Text(target, offsets[:-1], offsets[1:]), failed


def _folded(text: Text) -> Text:
    target, offsets = _room(text)
    respelling.fold_words(text.data, text.starts, text.ends, target, offsets)
    return Text(target, offsets[:-1], offsets[1:])


def _room(text: Text, growth: int = 1) -> tuple[Bytes, Positions]:
    return new_bytes(growth * int(text.sizes.sum())), np.zeros(len(text) + 1, np.int32)


def _bytes(mark: str) -> Bytes:
    return np.frombuffer(bytearray(mark.encode(errors="surrogateescape")), np.uint8)
