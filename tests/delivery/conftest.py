import pytest

from tests.support.deliveries import Deliveries


@pytest.fixture
def logs(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    return Deliveries(cli)
