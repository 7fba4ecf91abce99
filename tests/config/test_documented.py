import re
from pathlib import Path

import pytest

from ctrprep.config.load import load_config

PAGE = Path(__file__).parents[2] / "docs" / "configs.md"


@pytest.mark.parametrize(
    ("language", "suffix", "features"), [("protobuf", ".config", 27), ("yaml", ".yaml", 27)]
)
def test_the_documented_examples_load(tmp_path, language, suffix, features):
    [example] = re.findall(f"```{language}\n(.*?)```", PAGE.read_text(), re.DOTALL)
    (tmp_path / f"example{suffix}").write_text(example)
    config = load_config(tmp_path / f"example{suffix}")
    assert (len(config.outline.features), config.findings) == (features, ())
