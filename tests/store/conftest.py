import uuid

import pytest

from tests.support.faulty_storage import DiskFaults, S3Faults
from tests.support.processes import component

BUCKET = "ctrprep-store"  # one for all tests, since SeaweedFS has room for only a few


@pytest.fixture(params=["disk", "s3"])
def store(request, tmp_path, monkeypatch):
    """An empty folder at `store.root`, whose calls can be made to fail."""
    if request.param == "disk":
        (tmp_path / "store").mkdir()
        yield DiskFaults(str(tmp_path / "store"), monkeypatch)
        return
    faults = S3Faults(f"s3://{BUCKET}/{uuid.uuid4().hex}", component("CTRPREP_TEST_S3", "S3 server"))
    with faults.serving(monkeypatch):
        faults.direct.makedirs(BUCKET, exist_ok=True)
        yield faults
