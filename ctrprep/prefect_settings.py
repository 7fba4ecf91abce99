"""Settings that must be in the environment before Prefect is imported. A user's own settings win."""

import os
from urllib.parse import unquote

from ctrprep.fs.urls import is_http, parts_of

DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    # The default 20 seconds are too few for a first start on a busy machine.
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    # A run waits until its announcement is stored.
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.25",
    # By default each state of each task is a transaction of its own, which costs more than a small split.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",  # Prefect rounds it down, and spins at 0
    # deployments/automations.yaml counts on this rate.
    "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": "30",
}


def apply() -> None:
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    # Prefect quotes its URL in logs and errors. Its setting for a password sends the same header.
    if is_http(url := os.environ.get("PREFECT_API_URL", "")):
        scheme, login, address, _ = parts_of(url)
        os.environ["PREFECT_API_URL"] = f"{scheme}://{address}"
        if login:
            os.environ["PREFECT_API_AUTH_STRING"] = unquote(login if ":" in login else f"{login}:")
