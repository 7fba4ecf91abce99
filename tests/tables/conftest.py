import os
import uuid

import pytest

from tests.flows.conftest import run  # noqa: F401
from tests.support.jobs import SampleJob
from tests.support.processes import component
from tests.tables.support import DeltaLake, HiveServer, IcebergLake


@pytest.fixture
def job(tmp_path):
    return SampleJob.create(tmp_path / "my job é", drift="off")


@pytest.fixture
def iceberg(tmp_path, monkeypatch):
    return IcebergLake(tmp_path, f"file://{tmp_path}/warehouse", monkeypatch)


@pytest.fixture
def delta(tmp_path):
    return DeltaLake(f"{tmp_path}/my lake/clicks")


@pytest.fixture(params=["delta", "iceberg"])
def lake(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["delta", "iceberg"])
def s3_lake(request, s3_folder, tmp_path, monkeypatch):
    if request.param == "delta":
        return DeltaLake(f"{s3_folder}/clicks", {"aws_allow_http": "true"})
    settings = {"s3.endpoint": os.environ["AWS_ENDPOINT_URL"], "s3.region": "us-east-1"}
    return IcebergLake(tmp_path, s3_folder, monkeypatch, **settings)


@pytest.fixture
def hive():
    server = HiveServer(component("CTRPREP_TEST_HIVE", "HiveServer2"), f"ads_{uuid.uuid4().hex[:8]}")
    yield server
    server.close()
