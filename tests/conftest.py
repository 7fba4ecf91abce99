import gc
import json
import os
import shutil
import tempfile
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ctrprep import prefect_settings
from ctrprep.cli.main import main
from ctrprep.deployments.ports import reserved_port
from tests.support.s3 import new_s3_folder, s3_endpoint

# Set before Numba, TensorFlow or Prefect is imported; child processes inherit them.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

# No test may reach the developer's own Prefect server or database.
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
PREFECT_HOME = tempfile.TemporaryDirectory(prefix="ctrprep-tests-", ignore_cleanup_errors=True)
_RESERVATION = reserved_port()  # never left: the server may start many minutes from now
PREFECT_PORT = _RESERVATION.__enter__()
os.environ["PREFECT_HOME"] = PREFECT_HOME.name
os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{PREFECT_PORT}/api"
os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
prefect_settings.apply()

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a database, or a module's fixtures, stay in one process."""
    shares_database = "CTRPREP_TEST_POSTGRES" in os.environ
    for item in items:
        group = "prefect" if shares_database and "prefect_server" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))
        if item.get_closest_marker("slow") and not os.environ.get("CTRPREP_TEST_SLOW"):
            item.add_marker(pytest.mark.skip("it is slow; set CTRPREP_TEST_SLOW, as .ci/run does"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CTRPREP_FORBID_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"A skip counts as a failure here. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="module", autouse=True)
def quick_collections():
    """Each conversion collects garbage, and would visit all of TensorFlow, Paddle and Prefect to do so."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def prefect_logging():
    # Prefect sets up logging on this import. Left until a test captures its output, that would make
    # TensorFlow's log handler close pytest's own stream.
    import prefect.main  # noqa: F401


@pytest.fixture(scope="session")
def prefect_server(prefect_logging):
    """This process's one Prefect server, on PostgreSQL where there is one."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    from ctrprep.deployments.server import local_server

    env = dict(os.environ, PREFECT_SERVER_UI_ENABLED="false")
    if database := os.environ.get("CTRPREP_TEST_POSTGRES"):
        env["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = database
    with local_server("127.0.0.1", PREFECT_PORT, env):
        yield
        APILogWorker.drain_all()
        EventsWorker.drain_all()


@pytest.fixture
def prefect(prefect_server):
    from prefect import get_client

    with get_client(sync_client=True) as client:
        yield client


@pytest.fixture(scope="session")
def scoring_pool():
    import prefect.main  # noqa: F401 (before any test captures its output, as in `prefect_server`)

    from ctrprep.model.scoring.pool import ScoringPool

    with ScoringPool(1) as pool:
        yield pool


@pytest.fixture
def inline_flow(request, monkeypatch, scoring_pool, prefect_logging):
    """`run`, `backfill` and `accept` work without Prefect, unless the test also asks for its server."""
    from tests.support.inline import without_prefect

    has_server = "prefect_server" in request.fixturenames
    with nullcontext() if has_server else without_prefect(monkeypatch, scoring_pool):
        yield


@pytest.fixture(scope="session")
def cases():
    """The folder of real configs, models and data, which is kept outside the project."""
    folder = Path(os.environ.get("CTRPREP_CASES", Path(__file__).parents[2] / "shared" / "cases"))
    if not folder.is_dir():
        pytest.skip("the shared cases are absent; set CTRPREP_CASES to their folder")
    return folder.resolve()


@pytest.fixture
def s3_folder(monkeypatch):
    """An empty folder on the real S3 server, which the environment now points at."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint())
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    return new_s3_folder()


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Runs a command in this process."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capfd.readouterr())

    return run


# Not kept for the session: while Playwright runs, its event loop makes Prefect take every call for async.
@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    offline += ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=offline)
