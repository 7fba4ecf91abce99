"""Child processes that end, with all their own children, when the parent ends in any way.

The child runs under a small guard in its own process group. The guard reads a pipe that only the parent
holds, so even `kill -9` of the parent reaches it, as the end of that pipe.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

GRACE_SECONDS = 10


@contextmanager
def tethered(
    module: str, arguments: Sequence[str], env: Mapping[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a Python module for the length of the `with` block."""
    python = [sys.executable, "-P", "-m"]
    command = [*python, __name__, *python, module, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=env, start_new_session=True) as guard:
        try:
            yield guard
        finally:
            guard.communicate()  # closes the pipe and waits, which Popen would not do after Ctrl-C


def _guard(command: list[str]) -> None:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        child.terminate()
        threading.Timer(GRACE_SECONDS, child.kill).start()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    child.wait()
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _guard(sys.argv[1:])
