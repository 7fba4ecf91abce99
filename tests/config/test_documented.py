import re
from pathlib import Path

import pytest

from ctrprep import read_batches
from ctrprep.config.job import load_job
from ctrprep.config.load import load_config
from tests.support.configs import write_config

PAGE = Path(__file__).parents[2] / "docs" / "configs.md"


def examples(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("language", "suffix", "features"), [("protobuf", ".config", 27), ("yaml", ".yaml", 27)]
)
def test_the_documented_examples_load(tmp_path, language, suffix, features):
    example = examples(language)[-1]
    (tmp_path / f"example{suffix}").write_text(example)
    config = load_config(tmp_path / f"example{suffix}")
    assert (len(config.outline.features), config.findings) == (features, ())


def test_the_documented_function_stands_for_its_text(tmp_path):
    (tmp_path / "functions.py").write_text(examples("python")[0])
    (tmp_path / "job.yaml").write_text(f"schema: a\ndata: b\noutput: c\n{examples('yaml')[0]}")
    (tmp_path / "a.csv").write_text("1,0,a,b,500\n")
    path = write_config(
        tmp_path, 'input_names: "x" feature_type: RawFeature normalizer_fn: "ads.prices.scale"'
    )
    config = load_config(path, load_job(str(tmp_path / "job.yaml")).functions)
    assert next(read_batches(config.schema, tmp_path / "a.csv"))["x"].values.tolist() == [[0.75]]
