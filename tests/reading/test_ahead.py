"""The ordered map that every threaded read goes through."""

import itertools
import threading
import time

import pytest

from ctrprep.ahead import map_ahead


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 200])
def test_results_keep_their_order(threads, count):
    def slow_at_times(number):
        time.sleep(0.001 * (number % 7 == 0))
        return -number

    assert list(map_ahead(slow_at_times, range(count), threads)) == [-number for number in range(count)]


@pytest.mark.parametrize("failing", ["items", "function"])
def test_an_error_comes_after_the_results_before_it(failing):
    def check(number, place):
        if (number, place) == (9, failing):
            raise OSError("gone")
        return number

    results = []
    with pytest.raises(OSError, match="gone"):
        results.extend(map_ahead(lambda n: check(n, "function"), (check(n, "items") for n in range(20)), 3))
    assert results == list(range(9))


def test_closing_ends_the_threads_and_little_was_drawn_in_vain():
    before, items = threading.active_count(), itertools.count()
    results = map_ahead(abs, items, 3)
    assert next(results) == 0
    time.sleep(0.05)
    results.close()
    assert next(items) <= 6
    assert threading.active_count() <= before
