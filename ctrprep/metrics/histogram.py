"""Rows counted by label and prediction, in bins as fine as a limit on their number allows.

A prediction's key is an integer that rises with it, and is as fine near 1 as near 0. A bin holds the keys
that differ only in their last `shift` bits, and the shift is the least that leaves few enough bins in use.
It thus depends on which predictions there are, and not on their order or on how they were split.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.kernels.vectors import signed
from ctrprep.jit import kernel
from ctrprep.metrics.sample import Floats

MAX_BINS = 1 << 17
_EXACT_ALLOWANCE = 4  # times as many bins are allowed while each holds one value, and nothing is lost

Keys = NDArray[np.uint32]
Codes = NDArray[np.uint32]  # of rows: twice the key, plus the label

_KEY_OF_HALF = int(np.float32(0.5).view(np.uint32))
_KEY_OF_ONE = 2 * _KEY_OF_HALF
_SIGNLESS = 0x7FFFFFFF


@dataclass(frozen=True)
class Histogram:
    keys: Keys = field(default_factory=lambda: np.empty(0, np.uint32))  # each used bin's first, rising
    counts: Floats = field(default_factory=lambda: np.empty((0, 2)))  # by bin and label
    shift: int = 0

    @classmethod
    def of_rows(cls, codes: Codes, weights: Floats | None, shift: int = 0) -> "Histogram":
        if weights is None:
            codes, weights = np.sort(codes), np.empty(0)
            shift = _fitting_shift(codes >> 1, shift, MAX_BINS)  # to make no more bins than can stay
        else:
            order = np.sort(codes.astype(np.uint64) << 32 | np.arange(len(codes), dtype=np.uint64))
            codes, weights = (order >> 32).astype(np.uint32), weights[order.astype(np.uint32)]
        keys, counts = np.empty(len(codes), np.uint32), np.empty((len(codes), 2))
        size = _bin_rows(codes, weights, shift, keys, counts)
        return cls(keys[:size], counts[:size], shift)

    def merged(self, other: "Histogram", max_bins: int = MAX_BINS) -> "Histogram":
        both = self._joined(other, max(self.shift, other.shift))
        shift = _fitting_shift(both.keys, both.shift, max_bins)
        return both if shift == both.shift else both._joined(Histogram(), shift)

    def predictions(self) -> Floats:
        """The middle of each bin."""
        keys = np.minimum(self.keys + ((1 << self.shift) >> 1), _KEY_OF_ONE)
        distances = np.minimum(keys, _KEY_OF_ONE - keys).view(np.float32).astype(np.float64)
        return np.asarray(np.where(keys > _KEY_OF_HALF, 1 - distances, distances))

    def _joined(self, other: "Histogram", shift: int) -> "Histogram":
        room = len(self.keys) + len(other.keys)
        keys, counts = np.empty(room, np.uint32), np.empty((room, 2))
        size = _join(self.keys, self.counts, other.keys, other.counts, shift, keys, counts)
        keys.resize(size, refcheck=False)
        counts.resize((size, 2), refcheck=False)
        return Histogram(keys, counts, shift)


def row_codes(labels: NDArray[np.uint8], predictions: NDArray[np.float32]) -> Codes:
    codes = np.empty(len(labels), np.uint32)
    _encode(labels, predictions, codes)
    return codes


def log_odds_codes(labels: NDArray[np.uint8], log_odds: Floats) -> Codes:
    """The same for predictions that may lie nearer to 1 than a float32 can."""
    bits = (1 / (1 + np.exp(abs(log_odds)))).astype(np.float32).view(np.uint32)
    return np.asarray(np.where(log_odds > 0, _KEY_OF_ONE - bits, bits) << 1 | labels)


def _fitting_shift(sorted_keys: NDArray[np.integer], least_shift: int, max_bins: int) -> int:
    if len(sorted_keys) <= max_bins:
        return least_shift
    gaps = np.zeros(33, np.int64)
    _count_gaps(sorted_keys, gaps)
    bins = len(sorted_keys) - np.cumsum(gaps)  # by shift
    if not least_shift and bins[0] <= _EXACT_ALLOWANCE * max_bins:
        return 0
    return max(least_shift, int(np.argmax(bins <= max_bins)))


@kernel
def _encode(labels: NDArray[np.uint8], predictions: NDArray[np.float32], codes: Codes) -> None:
    """A key is made of the bits of the distance to 0 or to 1, whichever is nearer. Both are exact."""
    for row in range(len(codes)):
        prediction = predictions[row]
        is_high = prediction > np.float32(0.5)
        distance = np.float32(np.float32(1) - prediction if is_high else prediction)
        bits = np.uint32(distance.view(np.uint32) & _SIGNLESS)
        codes[row] = np.uint32(_KEY_OF_ONE - bits if is_high else bits) << 1 | labels[row]


@kernel
def _bin_rows(codes: Codes, weights: Floats, shift: int, keys: Keys, counts: Floats) -> int:
    """Fills in the bins of sorted rows, and gives their number. A row of weight 0 takes no bin."""
    size, previous, weight_sum = 0, -1, 0.0
    for row in range(len(codes)):
        weight_sum += weights[row] if len(weights) else 1.0
        if weight_sum and (row + 1 == len(codes) or codes[row + 1] != codes[row]):
            key = signed(codes[row]) >> 1 >> shift << shift
            if key != previous:
                keys[size] = previous = key
                counts[size, 0] = counts[size, 1] = 0
                size += 1
            counts[size - 1, codes[row] & 1] += weight_sum
            weight_sum = 0.0
    return size


@kernel
def _join(
    left: Keys, left_counts: Floats, right: Keys, right_counts: Floats, shift: int, keys: Keys, counts: Floats
) -> int:
    size = at_left = at_right = 0
    previous, negatives, positives = -1, 0.0, 0.0
    for _ in range(len(keys)):
        if at_right == len(right) or (at_left < len(left) and left[at_left] <= right[at_right]):
            key, negative, positive = left[at_left], left_counts[at_left, 0], left_counts[at_left, 1]
            at_left += 1
        else:
            key, negative, positive = right[at_right], right_counts[at_right, 0], right_counts[at_right, 1]
            at_right += 1
        first = signed(key) >> shift << shift
        is_same = first == previous
        size += not is_same
        negatives, positives = negatives * is_same + negative, positives * is_same + positive
        keys[size - 1] = previous = first
        counts[size - 1, 0], counts[size - 1, 1] = negatives, positives
    return size


@kernel
def _count_gaps(keys: NDArray[np.integer], gaps: NDArray[np.int64]) -> None:
    """Counts neighbours by the least shift that puts them into one bin: the bit length of their XOR."""
    for place in range(1, len(keys)):
        exponent = signed(np.float64(2 * (keys[place] ^ keys[place - 1]) + 1).view(np.int64)) >> 52
        gaps[exponent - 1023] += 1
