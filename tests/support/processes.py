import os
import resource
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest


def start_ctrprep(*arguments, **options):
    command = [sys.executable, "-m", "ctrprep", *map(str, arguments)]
    return subprocess.Popen(command, **{"stdout": subprocess.PIPE, "text": True, **options})


def eventually(look, seconds=180):
    """The first true answer of `look`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (answer := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return answer


def component(variable, name):
    """The address of a service that .ci/run starts."""
    return os.environ.get(variable) or pytest.skip(f"no {name}: {variable} is not set (.ci/run sets it)")


def descendants(pid):
    return psutil.Process(pid).children(recursive=True)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def files_of_at_most(size):
    """Stands in for a disk that fills."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
