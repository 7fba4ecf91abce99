"""The Prefect server of a command that has none configured. It stops with the command, in any case."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from prefect.context import SettingsContext
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, Profile, get_current_settings

from ctrprep.deployments.ports import LOOPBACK, free_port
from ctrprep.deployments.server import local_server
from ctrprep.store.locks import exclusive
from ctrprep.tasks.server_errors import EMBEDDED_PROFILE

# To list their blocks in a UI that it lacks, it would import every installed integration of Prefect's.
_NO_BLOCKS = {
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
}


@contextmanager
def server_if_none() -> Iterator[None]:
    settings = get_current_settings()
    with ExitStack() as running:
        if not settings.api.url and settings.server.ephemeral.enabled:
            # Two servers that start at once both try to create the one database.
            with exclusive(str(settings.home / "ctrprep-start.lock")):
                server = local_server(LOOPBACK, free_port(), _NO_BLOCKS | os.environ, "create_embedded_app")
                address, _ = running.enter_context(server)
            settings = settings.copy_with_update({PREFECT_API_URL: f"{address}/api"})
            running.enter_context(SettingsContext(profile=Profile(name=EMBEDDED_PROFILE), settings=settings))
            running.callback(EventsWorker.drain_all)
            running.callback(APILogWorker.drain_all)
        yield
