import os
import shutil
import subprocess
import sys
from pathlib import Path

import ctrprep.jit


def test_cache_is_reused_until_an_imported_source_changes(tmp_path):
    package = tmp_path / "ctrprep"
    package.mkdir()
    shutil.copy(ctrprep.jit.__file__, package)
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(
        "from ctrprep.inner import STEP\nfrom ctrprep.jit import kernel\n"
        "@kernel\ndef add(x):\n    return x + STEP\n"
    )
    script = "from ctrprep.outer import add; print(add(1), sum(add.stats.cache_hits.values()))"
    environment = {**os.environ, "CTRPREP_CACHE_DIR": str(tmp_path / "cache")}

    def result_and_hits(step):
        (package / "inner.py").write_text(f"STEP = {step}\n")
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert result_and_hits(1) == ["2", "0"]
    assert result_and_hits(1) == ["2", "1"]
    assert result_and_hits(5) == ["6", "0"]
    assert not list(Path(package).rglob("*.nbi"))
