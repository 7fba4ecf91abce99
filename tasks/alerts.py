"""Sends a job's alerts through Apprise. Their URLs are secrets, so a receiver is named by its place."""

import logging
from collections.abc import Callable
from typing import Any

from pydantic import SecretStr

from ctrprep.config.alerts import expanded
from ctrprep.config.job import Job
from ctrprep.errors import ConfigError, UsageError
from ctrprep.store.alerts import AlertLog, alert_log, store_alert_log
from ctrprep.store.layout import Output
from ctrprep.store.stage import key_of

# These log the addresses that they call.
for name in ("apprise", "urllib3.connectionpool"):
    logging.getLogger(name).disabled = True


def require_usable_urls(job: Job) -> None:
    for place, url in enumerate(job.alerts.urls if job.alerts else (), start=1):
        try:
            _receiver(url)
        except UsageError as error:
            raise ConfigError(f"URL {place} of `alerts` cannot be used. {error}", file=job.path) from None


def send_alerts(job: Job, note: Callable[[AlertLog], None]) -> list[str]:
    """`note` may add alerts. Each receiver is tried once; gives a sentence for each that fails."""
    if job.alerts is None:
        return []
    output, troubles = Output(job.output), []
    with alert_log(output) as log:
        note(log)
        if log.unsent:
            store_alert_log(output, log)
        for place, url in enumerate(job.alerts.urls, start=1):
            try:
                _send_unsent(output, log, url)
            except UsageError as error:
                troubles.append(f"An alert to URL {place} of `alerts` is not sent yet. {error}")
        everyone = {*map(_digest, job.alerts.urls)}
        log.unsent = [alert for alert in log.unsent if not everyone <= {*alert.sent_to}]
    return troubles


def _send_unsent(output: Output, log: AlertLog, url: SecretStr) -> None:
    """In order, so that no recovery overtakes its trouble."""
    for alert in (alert for alert in log.unsent if _digest(url) not in alert.sent_to):
        kind = "success" if alert.is_good_news else "failure"
        if not _receiver(url).notify(alert.body, alert.title, notify_type=kind, body_format="text"):
            raise UsageError("Its service did not take it.")
        alert.sent_to.append(_digest(url))
        store_alert_log(output, log)


def _receiver(url: SecretStr) -> Any:
    from apprise import Apprise, AppriseAsset

    # By default a message names pictures on Apprise's own site.
    asset = AppriseAsset(app_id="ctrprep", app_desc="ctrprep", image_url_mask="", image_url_logo="")
    receiver = Apprise(asset=asset)
    if not receiver.add(expanded(url)):
        raise UsageError("Apprise does not understand it.", hint="Its documentation has each service's form.")
    return receiver


def _digest(url: SecretStr) -> str:
    return key_of(url.get_secret_value())[:8]
