import pytest

from tests.support.faulty_storage import DiskFaults, S3Faults
from tests.support.s3 import new_s3_folder, s3_endpoint


@pytest.fixture(params=["disk", "s3"])
def store(request, tmp_path, monkeypatch):
    """An empty folder at `store.root`, whose calls can be made to fail."""
    if request.param == "disk":
        (tmp_path / "store").mkdir()
        yield DiskFaults(str(tmp_path / "store"), monkeypatch)
        return
    faults = S3Faults(new_s3_folder(), s3_endpoint())
    with faults.serving(monkeypatch):
        yield faults
