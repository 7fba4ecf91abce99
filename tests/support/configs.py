"""Small EasyRec configs, written for a test."""

from ctrprep.config.load import inspect_config

FIELDS = """
  label_fields: "y"
  input_fields { input_name: "y" input_type: INT32 }
  input_fields { input_name: "z" input_type: INT32 }
  input_fields { input_name: "a" }
  input_fields { input_name: "b" }
  input_fields { input_name: "x" input_type: FLOAT }
"""


def write_config(folder, *features, data="", rest=""):
    """`data` is on line 8, and each feature has a line to itself, from line 10."""
    blocks = "".join(f"feature_configs {{ {feature} }}\n" for feature in features)
    path = folder / "pipeline.config"
    path.write_text(f"data_config {{{FIELDS}{data}\n}}\n{blocks}{rest}\n", encoding="utf-8")
    return path


def inspect(folder, *features, data="", rest=""):
    return inspect_config(write_config(folder, *features, data=data, rest=rest))


def located(config):
    return [(finding.code, finding.examples[0].line) for finding in config.findings]
