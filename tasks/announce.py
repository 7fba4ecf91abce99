"""Tells the world that a day is finished: a Prefect event, and the job's webhook."""

from contextlib import suppress
from typing import Any

import httpx
from prefect.events import emit_event

from ctrprep import storage
from ctrprep.config.job import Job
from ctrprep.errors import StorageError, UsageError
from ctrprep.storage.urls import with_secrets
from ctrprep.store.layout import ANNOUNCED, MANIFEST, REPORT, Output
from ctrprep.store.manifest import Manifest
from ctrprep.store.stage import key_of
from ctrprep.tasks.stage_task import stage_task

ARRIVED_EVENT = "ctrprep.data.arrived"


def resource_id(job: Job) -> str:
    return f"ctrprep.dataset.{job.name}"


@stage_task("announce")
def announce(job: Job, manifest: Manifest) -> dict[str, Any]:
    """Emit `ctrprep.day.ready` or `ctrprep.day.blocked`. Gives the payload."""
    output = Output(job.output)
    marker = output.day(manifest.day, ANNOUNCED)
    outcome = key_of(manifest.verdict, manifest.reason, manifest.stage_folders).encode()
    is_repeat = False
    with suppress(FileNotFoundError):
        is_repeat = storage.read_bytes(marker) == outcome
    payload = {
        "event": f"ctrprep.day.{manifest.verdict}",
        "job": job.name,
        **manifest.model_dump(mode="json", include={"day", "verdict", "reason", "rows", "bad_rows"}),
        "folder": output.day(manifest.day),
        "manifest": output.day(manifest.day, MANIFEST),
        "report": output.day(manifest.day, REPORT),
        "repeat": is_repeat,
    }
    resource = {
        "prefect.resource.id": resource_id(job),
        "prefect.resource.name": job.name,
        "ctrprep.repeat": str(is_repeat).lower(),
    }
    emit_event(payload["event"], resource, payload=payload)
    storage.write_atomically(marker, outcome)
    return payload


@stage_task("webhook")
def call_webhook(job: Job, payload: dict[str, Any]) -> int:
    """Post the payload as JSON. No message holds the URL, since it is often a secret."""
    try:
        response = httpx.post(with_secrets(str(job.webhook)), json=payload, timeout=10)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise StorageError(f"The webhook could not be reached ({type(error).__name__}).") from None
    if not response.is_success:
        is_transient = response.is_server_error or response.status_code == httpx.codes.TOO_MANY_REQUESTS
        raise (StorageError if is_transient else UsageError)(f"The webhook answered {response.status_code}.")
    return response.status_code
