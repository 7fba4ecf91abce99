"""A digest of a file's content that can be taken in chunks, cut anywhere, and added up.

Each 4-byte word is multiplied by a key for its place in its page, and each page's sum by a key for the page.
That is linear in the bytes, so the chunks of a word add up too. It finds files that were delivered twice;
it is no defence against forgery.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from ctrprep.jit import inline, kernel

MODULUS = 2**64
_PAGE_WORDS = 1024
_WORD_KEYS = np.frombuffer(hashlib.shake_128(b"ctrprep").digest(4 * _PAGE_WORDS), "<u4") | np.uint32(1)


def digest_of(data: NDArray[np.uint8], size: int, offset: int) -> int:
    """The share of `data[:size]`, which lies `offset` bytes into its file."""
    return int(_digest(data, size, offset, _WORD_KEYS))


@inline
def _page_key(page: int) -> np.uint64:
    key = np.uint64(page + 1) * np.uint64(0x9E3779B97F4A7C15)
    key = (key ^ (key >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return (key ^ (key >> np.uint64(29))) | np.uint64(1)


@inline
def _byte_share(byte: np.uint8, offset: int, keys: NDArray[np.uint32]) -> np.uint64:
    word = offset // 4
    chunk = np.uint64(byte) << np.uint64(8 * (offset % 4))
    return chunk * np.uint64(keys[word % _PAGE_WORDS]) * _page_key(word // _PAGE_WORDS)


@inline
def _dot(words: NDArray[np.uint32], keys: NDArray[np.uint32]) -> np.uint64:
    total = np.uint64(0)
    for index in range(len(words)):
        total += np.uint64(words[index]) * np.uint64(keys[index])
    return total


@kernel
def _digest(data: NDArray[np.uint8], size: int, offset: int, keys: NDArray[np.uint32]) -> np.uint64:
    body_start = min(-offset % 4, size)
    body_end = size - (size - body_start) % 4
    total = np.uint64(0)
    for index in range(body_start):
        total += _byte_share(data[index], offset + index, keys)
    for index in range(body_end, size):
        total += _byte_share(data[index], offset + index, keys)
    words = data[body_start:body_end].view(np.uint32)
    done = 0
    while done < len(words):
        page, place = divmod((offset + body_start) // 4 + done, _PAGE_WORDS)
        count = min(_PAGE_WORDS - place, len(words) - done)
        total += _dot(words[done : done + count], keys[place:]) * _page_key(page)
        done += count
    return total
