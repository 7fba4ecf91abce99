from pathlib import Path

import pytest

from ctrprep import open_day

CONFIG = """
data_config {
  label_fields: "y"
  input_fields { input_name: "y" input_type: INT32 }
  input_fields { input_name: "tags" input_type: STRING }
}
feature_configs { input_names: "tags" feature_type: TagFeature num_buckets: %d embedding_dim: 4 }
"""


@pytest.mark.parametrize("file_format", ["arrow", "parquet"])
@pytest.mark.parametrize("buckets", [10, 2**40])  # The larger ids are stored just as slots are.
def test_a_day_of_features_keeps_id_0_with_no_argument(cli, tmp_path, buckets, file_format):
    config, rows = tmp_path / "model.config", tmp_path / "rows.csv"
    config.write_text(CONFIG % buckets)
    rows.write_text("1,0|3\n0,\n")
    assert cli("read", config, rows, "--out", tmp_path / "day", "--format", file_format).status == 0
    export = open_day(tmp_path / "day").export_multislot(tmp_path / "out", columns=["tags"])
    assert (export.id_offset, Path(export.files[0]).read_text()) == (1, "2 1 4\n1 0\n")
