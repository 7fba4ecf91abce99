"""Progress lines, for the run's log in Prefect and for whoever started it from a terminal."""

import logging

from prefect import get_run_logger

from ctrprep.report.text import printable

terminal = logging.getLogger("ctrprep.progress")
terminal.propagate = False  # or a served run would log each line twice


def say(message: str) -> None:
    get_run_logger().info("%s", printable(message))
    terminal.info("%s", printable(message))
