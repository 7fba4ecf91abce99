"""Kernels that cut a chunk into lines and tokens, 64 bytes at a step, and read the plainest tokens."""

from ctrprep.data.kernels.digits import NINE, ZERO, digits_value, leading_digits
from ctrprep.data.kernels.vectors import (
    VECTOR,
    Bytes,
    Word,
    below_mask,
    clear_lowest_bit,
    count_bits,
    load_word,
    low_bits,
    match_mask,
    signed,
    trailing_zeros,
)
from ctrprep.data.text import Positions
from ctrprep.jit import inline, kernel

EDGES_PER_STEP = 8

_LINE_FEED, _SPACE, _TAB, _RETURN, _COMMA = b"\n \t\r,"
_LARGEST_COUNT = 2**31
_EIGHT_DIGITS = Word(10**8)
_LARGEST_HEAD = Word(2**64 // 10**8)  # of a number that fits a word, without its last eight digits


@kernel
def find_line_ends(data: Bytes, size: int, ends: Positions) -> tuple[int, int]:
    """Gives the number of lines, and a bound on that of values: each is followed by a blank or a comma."""
    lines, values = 0, 0
    for base in range(0, size, VECTOR):
        values += count_bits(below_mask(data, base, _COMMA + 1))
        feeds = match_mask(data, base, _LINE_FEED) & low_bits(size - base)
        while feeds:
            ends[lines] = base + trailing_zeros(feeds)
            lines += 1
            feeds = clear_lowest_bit(feeds)
    return lines, values


@inline
def split_tokens(data: Bytes, start: int, end: int, edges: Positions) -> int:
    """Note where each token starts and ends, and count them. Up to EDGES_PER_STEP more edges are spoilt."""
    found = Word(0)
    blank_before = Word(1)
    for base in range(start, end + 1, VECTOR):
        blanks = match_mask(data, base, _SPACE) | match_mask(data, base, _TAB)
        blanks |= match_mask(data, base, _RETURN) | ~low_bits(end - base)
        changes = blanks ^ (blanks << Word(1) | blank_before)
        blank_before = blanks >> Word(VECTOR - 1)
        at = found
        found += Word(count_bits(changes))
        while at < found:
            for _ in range(EDGES_PER_STEP):
                edges[at] = base + trailing_zeros(changes)
                changes = clear_lowest_bit(changes)
                at += Word(1)
    return signed(found) >> 1


@inline
def token_at(edges: Positions, token: int) -> tuple[int, int]:
    return signed(edges[Word(2 * token)]), signed(edges[Word(2 * token + 1)])


@inline
def find_byte(data: Bytes, start: int, end: int, byte: int) -> tuple[int, bool]:
    """Where a byte first occurs in a range, else its end; and whether it occurs again within a vector."""
    while True:
        matches = match_mask(data, start, byte) & low_bits(end - start)
        if matches or end - start <= VECTOR:
            return min(start + trailing_zeros(matches), end), bool(clear_lowest_bit(matches))
        start += VECTOR


@inline
def plain_count(data: Bytes, start: int, end: int) -> int:
    """-1 unless the token is all digits."""
    if end - start == 1 and data[Word(start)] == ZERO + 1:
        return 1
    count = 0
    for at in range(start, end):
        if not ZERO <= data[Word(at)] <= NINE:
            return -1
        count = min(10 * count + data[Word(at)] - ZERO, _LARGEST_COUNT)
    return count


@inline
def plain_id(data: Bytes, start: int, end: int) -> tuple[int, bool]:
    """The id's bits, and whether they are right: it is all digits, and not near the limit of a word.

    Hashed ids have 19 or 20 digits at random, so all sizes from 9 on take the same steps.
    """
    size = end - start
    first = load_word(data, start)
    if size <= 8:
        return signed(digits_value(first, size)), 0 < size <= leading_digits(first)
    if size > 20:
        return 0, False
    first_size = max(size - 16, 0)
    middle_size = size - 8 - first_size
    middle, last = load_word(data, start + first_size), load_word(data, end - 8)
    head = digits_value(first, first_size) * _EIGHT_DIGITS + digits_value(middle, middle_size)
    is_plain = (leading_digits(first) + leading_digits(middle) + leading_digits(last) == 24) & (
        head < _LARGEST_HEAD
    )
    return signed(head * _EIGHT_DIGITS + digits_value(last, 8)), is_plain
