"""Starts the server of a command that has none configured, while that command is still importing Prefect."""

import atexit
import os
import socket
import sys
from contextlib import ExitStack
from functools import partial
from importlib import import_module

from ctrprep.deployments.server import local_server
from ctrprep.prefect_settings import EMBEDDED_URLS, START_LOCK
from ctrprep.store.locks import exclusive

_HOST = "127.0.0.1"
# As Prefect starts its own: without the UI, the scheduler and the other services of a lasting server.
_AS_EMBEDDED = {"PREFECT_UI_ENABLED": "0", "PREFECT__SERVER_EPHEMERAL": "1"}


def start_embedded_server() -> None:
    """Prefect would start one only after its imports, and leave it running after `kill -9`."""
    if "prefect" in sys.modules:  # then it may have started its own
        return
    from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

    settings = get_current_settings()
    if settings.api.url or not settings.server.ephemeral.enabled:
        return
    running = ExitStack()
    atexit.register(running.close)  # Prefect sends its last logs and events before that
    # Two servers that start at once both try to create the one database.
    with exclusive(str(settings.home / START_LOCK)):
        with socket.create_server((_HOST, 0)) as listener:
            port = listener.getsockname()[1]
        meanwhile = partial(import_module, "ctrprep.flows.daily")
        address, _ = running.enter_context(local_server(_HOST, port, os.environ | _AS_EMBEDDED, meanwhile))
    EMBEDDED_URLS.add(url := f"{address}/api")
    running.enter_context(temporary_settings({PREFECT_API_URL: url}))
