"""The process under `ctrprep serve` that registers the jobs, watches for data and starts the runs."""

import asyncio
import logging
import sys
import threading
import time

from prefect.runner import Runner

from ctrprep.config.job import load_job
from ctrprep.deployments.register import crash_automation, deployment_of, register_automation
from ctrprep.flows.arrival import request_arrived_days
from ctrprep.report.text import printable

POLL_SECONDS = 3
WATCH_SECONDS = 15
MAX_RUNS = 8


def serve_jobs(ui_address: str, job_paths: list[str]) -> None:
    # Pausing would drop the runs that fall due while this process is down.
    runner = Runner(pause_on_shutdown=False, query_seconds=POLL_SECONDS, prefetch_seconds=0, limit=MAX_RUNS)
    register_automation(crash_automation())
    for job in map(load_job, job_paths):
        runner.add_deployment(deployment_of(job))
        ways = [f"on schedule {job.schedule.cron!r} ({job.schedule.timezone})"] if job.schedule.cron else []
        ways += ["when its done file appears"] if job.done_file else []
        advice = "" if ways else "; to run it by itself, give the job a `schedule` or a `done_file`"
        print(printable(f"{job.name}: runs {', '.join([*ways, 'on notify'])} and from the UI{advice}"))
        threading.Thread(target=_watch, args=[job.path], daemon=True).start()
    print(f"Prefect UI: {ui_address}\nPress Ctrl-C to stop.", flush=True)
    asyncio.run(runner.start())


def _watch(job_path: str) -> None:
    last_trouble = ""
    while True:
        try:
            request_arrived_days(load_job(job_path))
            last_trouble = ""
        except Exception as error:  # the watcher must outlive an outage, or a job file that is half edited
            if str(error) != last_trouble:
                logging.getLogger("ctrprep").warning("Cannot watch for data: %s", printable(str(error)))
            last_trouble = str(error)
        time.sleep(WATCH_SECONDS)


if __name__ == "__main__":
    serve_jobs(sys.argv[1], sys.argv[2:])
