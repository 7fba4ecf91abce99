"""A local Prefect server with its UI."""

import ipaddress
import os
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import httpx

from ctrprep import prefect_settings
from ctrprep.errors import StorageError, UsageError
from ctrprep.processes import child_process

START_SECONDS = 180


def require_auth_off_loopback(host: str, auth: str | None) -> None:
    try:
        is_loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = host == "localhost"
    if not is_loopback and not auth:
        raise UsageError(
            f"Will not serve on {host!r} without a password: anyone could read rows and run code.",
            hint="Set PREFECT_SERVER_API_AUTH_STRING=user:password, or leave out --host.",
        )


@contextmanager
def local_server(
    host: str, port: int, env: Mapping[str, str] = os.environ, app: str = "create_app"
) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Run a Prefect server. Yields its address and process, once it answers."""
    require_free(host, port, "Choose another --port, or set PREFECT_API_URL to use a server that is running.")
    address = address_of(host, port)
    arguments = ["--factory", f"ctrprep.deployments.prefect_app:{app}", "--log-level", "warning"]
    arguments += ["--host", host, "--port", str(port), "--timeout-graceful-shutdown", "3"]
    own_api = {"PREFECT_SERVER_UI_API_URL": "/api"}  # or the UI calls port 4200, whichever port served it
    env = {**prefect_settings.DEFAULTS, **own_api, **env}
    with child_process("uvicorn", arguments, env, is_server=True) as process:
        _wait_until_healthy(address, process)
        yield address, process


def address_of(host: str, port: int) -> str:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"


def require_free(host: str, port: int, hint: str) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise StorageError(
            f"Cannot listen on {host}, port {port}: {os.strerror(error.errno) if error.errno else error}.",
            hint=hint,
        ) from error


def _wait_until_healthy(address: str, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_SECONDS
    with httpx.Client(trust_env=False) as client:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(f"{address}/api/health").is_success:
                    return
            time.sleep(0.05)
    raise StorageError("The Prefect server did not start.", hint="Its own messages, above, say why.")
