"""The masked CRC-32C checksums of TFRecord files, eight bytes a step."""

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.kernels.vectors import Bytes, load_half_word, load_word, signed
from ctrprep.jit import inline

_POLYNOMIAL = 0x82F63B78
_MASK_OFFSET = 0xA282EAD8
_LOW_HALF = 0xFFFFFFFF


def _tables() -> NDArray[np.uint32]:
    """Row `k` has the checksum of each byte followed by `k` zero bytes."""
    crc = np.arange(256, dtype=np.uint32)
    rows = []
    for _ in range(8):
        for _ in range(8):
            crc = (crc >> 1) ^ ((crc & 1) * _POLYNOMIAL)
        rows.append(crc)
    return np.array(rows, np.uint32)


_TABLES = _tables()


@inline
def checksum_follows(data: Bytes, start: int, end: int) -> bool:
    """Whether the four bytes at `end` are the checksum of those from `start`."""
    crc = _LOW_HALF
    while end - start >= 8:
        word = signed(load_word(data, start)) ^ crc
        crc = 0
        for byte in range(8):
            crc ^= _TABLES[7 - byte, (word >> (8 * byte)) & 0xFF]
        start += 8
    for position in range(start, end):
        crc = _TABLES[0, (crc ^ data[position]) & 0xFF] ^ (crc >> 8)
    crc ^= _LOW_HALF
    return (((crc >> 15) | (crc << 17)) + _MASK_OFFSET) & _LOW_HALF == signed(load_half_word(data, end))
