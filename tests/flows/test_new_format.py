"""A format that ctrprep does not know, added as any is: one module, and one line of the table."""

import io

import pyarrow as pa
import pyarrow.csv
import pytest

from ctrprep import load_schema, open_day
from ctrprep.config.formats import FORMATS, Traits
from ctrprep.config.schema import Layout
from ctrprep.errors import ConfigError
from ctrprep.formats.arrow import ArrowFormat
from tests.support.jobs import DAY, SCHEMA, SampleJob, log_lines


class ArrowStream(ArrowFormat):
    def batches(self, stored, maker, holes):
        stream = pa.ipc.open_stream(stored)
        if columns := self.columns_in(stream.schema, maker):
            for batch in stream:
                yield batch.select(columns), stored.tell()


@pytest.fixture
def new_format(monkeypatch):
    monkeypatch.setitem(FORMATS, "arrow_stream", Traits(f"{__name__}:ArrowStream", "ArrowStreamInput"))


def test_the_flow_runs_on_it_as_on_csv(new_format, tmp_path, run):
    lines = log_lines(3000, 1)
    lines[2500] = "7,u1,1.0,0.5\n"
    as_csv = SampleJob.create(tmp_path / "csv", gates={"max_bad_row_rate": 0.01})
    as_csv.write("a.csv", lines)
    job = SampleJob.create(tmp_path / "new", data="logs/{day}", gates={"max_bad_row_rate": 0.01})
    config = SCHEMA.replace("data_config {", "data_config { input_type: ArrowStreamInput")
    (job.folder / "schema.config").write_text(config)
    table = pyarrow.csv.read_csv(io.BytesIO("".join(["click,user,price,logged\n", *lines]).encode()))
    with pa.ipc.new_stream(str(job.write("a.arrows", [])), table.schema) as writer:
        writer.write_table(table, max_chunksize=700)

    found, expected = run(job), run(as_csv)

    assert (found["verdict"], found["rows"], found["bad_rows"]) == ("ready", 3000, 1)
    assert [f["examples"][0]["line"] for f in found["findings"] if f["severity"] == "error"] == [2501]
    assert found["monitors"]["pass_auc"]["values"] == expected["monitors"]["pass_auc"]["values"]
    ours, theirs = (next(open_day(each.output(DAY)).batches(batch_size=3000)) for each in (job, as_csv))
    assert ours["user"].values.tolist() == theirs["user"].values.tolist()


def test_an_unknown_entry_is_an_error(tmp_path):
    (tmp_path / "a.config").write_text("data_config { input_type: ArrowStreamInput }")
    with pytest.raises(ConfigError, match="ArrowStreamInput"):
        load_schema(tmp_path / "a.config")
    with pytest.raises(ConfigError, match="no format 'parqet'"):
        assert Layout("parqet").traits
