"""Room on the S3 server that .ci/run starts."""

import uuid

from s3fs import S3FileSystem

from tests.support.processes import component

_BUCKET = "ctrprep"  # one for all tests, since SeaweedFS has room for only seven


def s3_endpoint():
    return component("CTRPREP_TEST_S3", "S3 server")


def new_s3_folder():
    system = S3FileSystem(endpoint_url=s3_endpoint(), key="dummy", secret="dummy", skip_instance_cache=True)
    system.makedirs(_BUCKET, exist_ok=True)
    return f"s3://{_BUCKET}/{uuid.uuid4().hex}"
