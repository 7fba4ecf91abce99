from itertools import repeat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctrprep.columns.batch import Batch, Column, rebatch
from tests.support.scanning import rows_of

LOD = np.array([0, 2, 2, 3, 6])
BATCH = Batch(
    {
        "label": Column(np.array([[0], [1], [1], [0]])),
        "vector": Column(np.arange(8, dtype=np.float32).reshape(4, 2)),
        "tags": Column(np.arange(6, dtype=np.int32), LOD, np.arange(6, dtype=np.float32) / 2),
        "steps": Column(np.arange(7), LOD, inner_lod=np.array([0, 1, 1, 3, 4, 7, 7])),
    },
    4,
)
ROWS = rows_of([BATCH])


@given(st.lists(st.integers(0, 3), max_size=6))
def test_take_selects_whole_rows(positions):
    assert rows_of([BATCH.take(positions)]) == [ROWS[position] for position in positions]


@pytest.mark.parametrize("position", [-1, 4])
def test_take_refuses_a_row_that_is_not_there(position):
    with pytest.raises(IndexError):
        BATCH.take([position])


@given(st.integers(-5, 5), st.integers(-5, 5))
def test_slice_and_concat_act_as_on_lists(start, stop):
    assert rows_of([Batch.concat([BATCH.slice(start, stop), BATCH])]) == ROWS[start:stop] + ROWS


@given(st.lists(st.integers(0, 4), max_size=5), st.integers(1, 9))
def test_rebatching_keeps_the_rows_and_delivers_the_last_short_batch(counts, size):
    batches = list(rebatch((BATCH.slice(0, count) for count in counts), repeat(size)))
    whole, rest = divmod(sum(counts), size)
    assert list(map(len, batches)) == [size] * whole + [rest] * (rest > 0)
    assert rows_of(batches) == [row for count in counts for row in ROWS[:count]]


def test_to_pandas_has_a_cell_for_each_row():
    frame = BATCH.to_pandas()
    assert frame["label"].tolist() == [0, 1, 1, 0]
    assert frame["vector"][1].tolist() == [2, 3]
    assert [cell.tolist() for cell in frame["tags"]] == [[0, 1], [], [2], [3, 4, 5]]
    assert frame["tags.weights"][3].tolist() == [1.5, 2, 2.5]
    assert [step.tolist() for step in frame["steps"][3]] == [[3], [4, 5, 6], []]
    assert BATCH.slice(0, 0).to_pandas().shape == (0, 5)
