"""One `ctrprep serve` as a site runs it: with a password, behind a proxy, and with its output on S3."""

from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

import httpx
import pytest

from ctrprep.deployments.ports import free_port
from tests.operations.support import own_server_env, receiver, run_from_a_shell, serving
from tests.support.jobs import DAY, SampleJob
from tests.support.loopback import http_server
from tests.support.processes import eventually
from tests.support.s3 import new_s3_folder, s3_endpoint

pytestmark = pytest.mark.slow

USER, PASSWORD = "ops", "open sesame"
PREFIX = "/data/ctr"


class _Proxy(BaseHTTPRequestHandler):
    """Has the pages under `PREFIX`, and Prefect at the root. Like nginx by default, it hides its own name."""

    def forward(self):
        port = self.server.pages_port if self.path.startswith(f"{PREFIX}/") else self.server.prefect_port
        answer = self.server.client.request(
            self.command,
            f"http://127.0.0.1:{port}{self.path.removeprefix(PREFIX)}",
            headers={name: value for name, value in self.headers.items() if name.lower() != "host"},
            content=self.rfile.read(int(self.headers.get("Content-Length", 0))),
        )
        self.send_response(answer.status_code)
        for name in ("Content-Type", "Content-Disposition", "Location", "WWW-Authenticate"):
            if name in answer.headers:
                self.send_header(name, answer.headers[name])
        self.end_headers()
        self.wfile.write(answer.content)

    do_GET = do_POST = forward

    def log_message(self, *arguments):
        pass


@dataclass
class Site:
    address: str  # the proxy's
    alerts: list


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, output = tmp_path_factory.mktemp("site"), new_s3_folder()
    with http_server(_Proxy) as proxy, receiver() as on_call, httpx.Client(timeout=120) as proxy.client:
        proxy.prefect_port, proxy.pages_port = free_port(), free_port()
        address = f"http://127.0.0.1:{proxy.server_port}"
        job = SampleJob.create(
            folder,
            output=output,
            pages_url=address + PREFIX,
            alerts=on_call.url.replace("http:", "json:"),
            gates={"min_auc": 0.99, "max_bad_row_rate": 0.1},
        )
        job.deliver()
        job.write("odd.csv", ["1,u1,cheap,0.5\n", "1,u1,2,0.5\n"])
        env = own_server_env(folder) | {"AWS_ENDPOINT_URL": s3_endpoint()}
        env |= dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "dummy")
        assert run_from_a_shell(job, DAY, DAY, env) == 1
        env |= {"PREFECT_SERVER_API_AUTH_STRING": f"{USER}:{PASSWORD}", "PREFECT_UI_URL": address}
        with serving([job], proxy.prefect_port, proxy.pages_port, env, folder / "log"):
            yield Site(address, on_call.bodies)


@pytest.fixture
def page(browser):
    page = browser.new_page(http_credentials={"username": USER, "password": PASSWORD})
    page.set_default_timeout(180_000)
    return page


def link_of(alert):
    return alert["message"].splitlines()[-1]


@pytest.mark.parametrize("path", ["", "sample/", f"sample/{DAY}/report.html", f"sample/{DAY}/rejected.csv"])
def test_nothing_shows_without_the_password(site, browser, path):
    url = f"{site.address}{PREFIX}/{path}"
    assert browser.new_context().request.get(url).status == 401
    wrong = browser.new_context(http_credentials={"username": USER, "password": "guess"})
    assert wrong.request.get(url).status == 401


def test_every_way_stays_behind_the_proxy(site, page):
    overview = f"{site.address}{PREFIX}/sample/"
    page.goto(overview.rstrip("/"))
    links = page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)")
    page.goto(f"{overview}{DAY}")
    assert page.url == f"{overview}{DAY}/report.html"
    links += page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)")
    assert [link for link in links if not link.startswith(f"{site.address}/")] == []
    assert {page.request.get(link).status for link in links if PREFIX in link} == {200}

    with page.expect_download() as download:
        page.get_by_role("link", name="All rejected rows").click()
    assert "cheap" in download.value.path().read_text()
    assert page.goto(f"{overview}{DAY}/manifest.json").status == 404
    page.get_by_role("link", name="Overview").click()
    assert page.url == overview


def test_from_an_alert_to_a_ready_day(site, page):
    page.goto(link_of(site.alerts[0]))
    assert page.inner_text("h1") == "Blocked"
    page.get_by_role("link", name="Accept it in the browser").click()
    page.get_by_placeholder("admin:pass").fill(f"{USER}:{PASSWORD}")
    page.get_by_role("button", name="Login").click()
    page.get_by_text("Why the day is fit").wait_for()
    page.get_by_label("reason").fill("a weak model")
    with page.expect_response("**/create_flow_run"):
        page.get_by_role("button", name="Submit").click()

    eventually(lambda: site.alerts[1:], seconds=400)
    page.goto(link_of(site.alerts[1]))
    assert (site.alerts[1]["title"], page.inner_text("h1")) == (
        f"sample {DAY} is ready now",
        "Ready to train",
    )
