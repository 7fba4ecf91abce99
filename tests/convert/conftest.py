import itertools

import pytest

from ctrprep.convert.pipeline import convert_into
from ctrprep.convert.request import Request
from ctrprep.model.load import load_model
from tests.support.tf_models import write_small_model


@pytest.fixture
def converted(tmp_path):
    """Converts and verifies a source in this process, and loads the result."""
    numbers = itertools.count()

    def convert(source, **options):
        scratch = tmp_path / f"conversion {next(numbers)}, é"  # Paddle's tracing can trip over a comma
        (scratch / "model").mkdir(parents=True)
        convert_into(Request(str(source), **options), scratch / "model", scratch)
        return load_model(scratch / "model")

    return convert


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    return write_small_model(tmp_path_factory.mktemp("small") / "export")
