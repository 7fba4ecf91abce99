import socket

import pytest

from ctrprep.deployments.ports import LOOPBACK, free_port, reserved_port


def test_no_port_is_given_twice():
    """Unreserved, over ten of so many would be."""
    assert len({free_port() for _ in range(500)}) == 500


def test_a_reserved_port_refuses_callers_until_a_server_listens_on_it():
    with reserved_port() as port:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((LOOPBACK, port))
        with socket.create_server((LOOPBACK, port)), socket.create_connection((LOOPBACK, port)) as caller:
            assert caller.getpeername()[1] == port
