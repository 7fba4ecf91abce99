"""The connection to Prefect's server, or to its embedded one where none is configured."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import httpx
from prefect import get_client
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from ctrprep.errors import StorageError
from ctrprep.store.locks import exclusive

# Of the flow that deployments run. Each deployment is named after its job.
FLOW_NAME = "ctrprep"


def require_server() -> None:
    settings = get_current_settings()
    with ExitStack() as starting:
        if not settings.api.url:
            # Two embedded servers that start at once both try to create the one database.
            starting.enter_context(exclusive(str(settings.home / "ctrprep-start.lock")))
        with server_errors(), get_client(sync_client=True) as client:
            client.read_flows(limit=1)


@contextmanager
def server_errors() -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, RuntimeError) as error:
        url = get_current_settings().api.url
        where = f"at {httpx.URL(url).copy_with(userinfo=b'')}" if url else "that is embedded in this command"
        if isinstance(error, httpx.HTTPStatusError):
            trouble = f"answered {error.response.status_code} {error.response.reason_phrase}"
        else:
            trouble = f"cannot be reached ({error})"
        hint = (
            "Check PREFECT_API_URL and PREFECT_API_AUTH_STRING, and that the server or `ctrprep serve` is up."
        )
        raise StorageError(f"The Prefect server {where} {trouble}.", hint=hint) from error


@contextmanager
def default_server(api_url: str) -> Iterator[None]:
    """Use this server if none is configured, in place of an embedded one that nobody else would see."""
    with temporary_settings({PREFECT_API_URL: get_current_settings().api.url or api_url}):
        yield
