import pytest

from ctrprep.config.load import load_schema

CONFIG = """
data_config {
  label_fields: "label"
  input_fields { input_name: "label" input_type: INT32 }
  input_fields { input_name: "price" input_type: FLOAT }
  input_fields { input_name: "user" }
  input_fields { input_name: "tags" }
  %s
}
feature_config {
  features { input_names: "price" feature_type: RawFeature min_val: 0 max_val: 1000 }
  features { input_names: "user" hash_bucket_size: 10 embedding_dim: 4 }
  features { input_names: "tags" feature_type: TagFeature kv_separator: ":"
             hash_bucket_size: 10 embedding_dim: 4 }
}
"""


class Workspace:
    """The working folder, with a config of four columns in `p.config`."""

    def __init__(self, folder):
        self.folder = folder
        self.configure()

    def configure(self, settings="", after=""):
        (self.folder / "p.config").write_text(CONFIG % settings + after)

    @property
    def schema(self):
        return load_schema("p.config")

    def rows(self, count, start=0):
        return [f"{row % 2},{row % 900}.5,u{row},a:1|b:2" for row in range(start, start + count)]

    def write(self, name, lines):
        (self.folder / name).write_bytes(
            "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")
        )
        return name


@pytest.fixture
def space(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TF_CONFIG", raising=False)
    return Workspace(tmp_path)
