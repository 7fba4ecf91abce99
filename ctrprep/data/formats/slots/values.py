"""Kernels that read one cell, `data[start:end]`. Each gives a value and a problem."""

from ctrprep.data.formats.slots.problems import Problem
from ctrprep.data.kernels.digits import MINUS, NINE, PLUS, ZERO, read_digits
from ctrprep.data.kernels.numbers import (
    EMPTY,
    LOOSE,
    NOT_FINITE,
    NULL,
    OK,
    OVERFLOW,
    parse_float,
    parse_int64,
    parse_uint64,
)
from ctrprep.data.kernels.vectors import Bytes, Word, signed
from ctrprep.jit import inline

_LOGKEY_SIZE = 32
_LOWER_A, _LOWER_F = b"af"
_LOWER_CASE = 0x20
_LARGEST_EXACT_DOUBLE = Word(2**53)


@inline
def read_id(data: Bytes, start: int, end: int) -> tuple[int, Problem]:
    value, status = parse_uint64(data, start, end)
    if status == OK:
        return signed(value), Problem.NONE
    if status == LOOSE:
        return signed(value), Problem.ROUNDED_ID if value > _LARGEST_EXACT_DOUBLE else Problem.LOOSE_ID
    if status == NULL:
        return 0, Problem.NULL_MARKER
    return 0, Problem.ID_OVERFLOW if status == OVERFLOW else Problem.BAD_ID


@inline
def read_dense(data: Bytes, start: int, end: int) -> tuple[float, Problem]:
    value, status = parse_float(data, start, end, True)
    if status == OK:
        return value, Problem.NONE
    if status == NULL:
        return 0.0, Problem.NULL_MARKER
    if status == EMPTY:
        return 0.0, Problem.VECTOR_HOLE
    return 0.0, Problem.NOT_FINITE if status == NOT_FINITE else Problem.BAD_NUMBER


@inline
def as_label_problem(problem: Problem) -> Problem:
    """What the problem of a dense value means for a label."""
    if problem == Problem.NULL_MARKER or problem == Problem.VECTOR_HOLE:  # noqa: SIM109
        return Problem.MISSING_LABEL
    return Problem.NONE if problem == Problem.NONE else Problem.BAD_LABEL


@inline
def read_class(data: Bytes, start: int, end: int, classes: int) -> tuple[int, Problem]:
    """`1.0` is no untidiness here: MultiSlot labels are often float slots."""
    value, status = parse_int64(data, start, end)
    if (status == OK or status == LOOSE) and 0 <= value < classes:  # noqa: SIM109
        return value, Problem.NONE
    return 0, Problem.MISSING_LABEL if status == EMPTY or status == NULL else Problem.BAD_LABEL  # noqa: SIM109


@inline
def read_leading_integer(data: Bytes, start: int, end: int) -> tuple[int, Problem]:
    """The whole cell must be a number, but only its first digits count."""
    _, problem = read_dense(data, start, end)
    first = start + (data[start] == MINUS or data[start] == PLUS)
    _, stop = read_digits(data, min(first, end), end, Word(0))
    value, status = parse_int64(data, start, stop)
    return value, Problem.BAD_LABEL if status == OVERFLOW else as_label_problem(problem)


@inline
def is_logkey(data: Bytes, start: int, end: int) -> bool:
    is_hexadecimal = True
    for at in range(start, end):
        is_hexadecimal &= (ZERO <= data[at] <= NINE) | (_LOWER_A <= data[at] | _LOWER_CASE <= _LOWER_F)
    return is_hexadecimal and end - start == _LOGKEY_SIZE


@inline
def read_logkey(data: Bytes, start: int) -> tuple[int, int, int]:
    """Its cmatch, rank and search id."""
    return _hex(data, start + 11, start + 14), _hex(data, start + 14, start + 16), _hex(data, start + 16, start + 32)


@inline
def _hex(data: Bytes, start: int, end: int) -> int:
    value = 0
    for at in range(start, end):
        # A letter's low bits count from 1, and only letters have bit 6.
        value = value << 4 | (data[at] & 15) + 9 * (data[at] >> 6)
    return value
