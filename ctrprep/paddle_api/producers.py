"""Threads that fill one bounded queue, and can be stopped at any moment."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Generic, TypeVar

Item = TypeVar("Item")

# It is handed a function that says whether its items are still wanted, for long gaps between them.
Source = Callable[[Callable[[], bool]], Generator[Item]]


class Producers(Generic[Item]):
    """Runs each source on a thread of its own. The first error stops them all."""

    def __init__(self, sources: Sequence[Source[Item]], capacity: int) -> None:
        self._capacity = capacity
        self._items: deque[Item] = deque()
        self._changed = threading.Condition()
        self._running = len(sources)
        self._is_open = True
        self._error: BaseException | None = None
        self._threads = [
            threading.Thread(target=self._produce, args=(source,), name="ctrprep-reader", daemon=True)
            for source in sources
        ]
        for thread in self._threads:
            thread.start()

    def take(self) -> Item | None:
        """The next item, or None at the end. An error is raised after the items that came before it."""
        with self._changed:
            self._changed.wait_for(lambda: self._items or not self._running or not self._is_open)
            if self._items:
                self._changed.notify_all()
                return self._items.popleft()
            if self._error is not None:
                raise self._error
            return None

    def cancel(self) -> None:
        with self._changed:
            self._is_open, self._error = False, None
            self._items.clear()
            self._changed.notify_all()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    def _produce(self, source: Source[Item]) -> None:
        try:
            with closing(source(lambda: self._is_open)) as items:
                for item in items:
                    if not self._put(item):
                        break
        except BaseException as error:
            with self._changed:
                if self._is_open:
                    self._is_open, self._error = False, error
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def _put(self, item: Item) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: len(self._items) < self._capacity or not self._is_open)
            if self._is_open:
                self._items.append(item)
                self._changed.notify_all()
            return self._is_open
