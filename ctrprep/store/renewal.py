"""Keeps a record that expires alive for as long as its process is."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ctrprep.errors import StorageError


@contextmanager
def renewing(renew: Callable[[], None], every_seconds: float) -> Iterator[None]:
    ended = threading.Event()

    def keep_renewing() -> None:
        while not ended.wait(every_seconds):
            with suppress(StorageError):  # there are several more tries before it expires
                renew()

    renewer = threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        ended.set()
        renewer.join()
