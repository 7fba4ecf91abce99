"""Ports on loopback for servers that have yet to start."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

LOOPBACK = "127.0.0.1"


@contextmanager
def reserved_port() -> Iterator[int]:
    """A port that a server may listen on, and that the system gives to nobody who asks for any port.

    A connection to it holds it, as one holds the port of a server that is restarted.
    """
    with (
        socket.create_server((LOOPBACK, 0)) as listener,
        socket.create_connection(address := listener.getsockname()),
        listener.accept()[0],
    ):
        listener.close()
        yield address[1]


def free_port() -> int:
    """A port that stays reserved while its closed connection lingers, which is a minute on Linux."""
    with reserved_port() as port:
        return port
