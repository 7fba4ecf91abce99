import pytest

from ctrprep.formats.reading.files import describe
from ctrprep.prepared.writer import write_split
from ctrprep.sources.splits import whole_files
from tests.support.formats import make_rows, schema_of, write_rows


@pytest.fixture(scope="session")
def prepared_files(tmp_path_factory):
    """101 rows in two files, with every kind of column."""
    folder = tmp_path_factory.mktemp("prepared")
    files = []
    for seed, rows in enumerate((60, 41)):
        source = describe(str(write_rows(folder / f"{seed}.csv", "csv", make_rows(rows, seed))))
        part = write_split(schema_of(), whole_files([source]), str(folder), keep=["user"], stem=str(seed))
        files.append(str(folder / part.files[0]))
    return files
