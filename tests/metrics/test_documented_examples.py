import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("monitors.yaml").write_text(blocks("yaml")[0])
    names = {}
    for example in blocks("python"):
        exec(example, names)
    assert names["total"].results()["day_auc"]["values"]["auc"] == 1
    assert names["metric"].phase == 0
