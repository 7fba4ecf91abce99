"""The connection to Prefect's server, or to its embedded one where none is configured."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from prefect import get_client
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from ctrprep.prefect_settings import START_LOCK
from ctrprep.store.locks import exclusive
from ctrprep.tasks.server_errors import server_errors

# Of the flow that deployments run. Each deployment is named after its job.
FLOW_NAME = "ctrprep"


def require_server() -> None:
    settings = get_current_settings()
    with ExitStack() as starting:
        if not settings.api.url:
            # Two embedded servers that start at once both try to create the one database.
            starting.enter_context(exclusive(str(settings.home / START_LOCK)))
        with server_errors(), get_client(sync_client=True) as client:
            client.read_flows(limit=1)


@contextmanager
def default_server(api_url: str) -> Iterator[None]:
    """Use this server if none is configured, in place of an embedded one that nobody else would see."""
    with temporary_settings({PREFECT_API_URL: get_current_settings().api.url or api_url}):
        yield
