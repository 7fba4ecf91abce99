"""The eight figures and per-user AUC, each against scikit-learn's plain AUC of the same rows."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Answer, Case

ROWS_PER_USER = 20


def generate(folder: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    predictions = (1 / (1 + np.exp(-random.normal(-1.5, 1.2, rows)))).astype(np.float32)
    users = random.integers(0, 2**64, rows // ROWS_PER_USER + 1, np.uint64)
    labels = (random.random(rows) < predictions).astype(np.int64)
    np.savez(folder / "rows.npz", label=labels, pred=predictions, uid=random.choice(users, rows))


def ours(per_user: bool, folder: Path, threads: int) -> Callable[[], Callable[[], Answer]]:
    from ctrprep.config.monitors import MonitorSpec
    from ctrprep.metrics.monitors import Monitors

    columns = dict(np.load(folder / "rows.npz"))
    plain = MonitorSpec("timed", "AucCalculator", "label", ("pred",))
    by_user = MonitorSpec("timed", "WuAucCalculator", "label", ("pred",), uid="uid")

    def figures(spec: MonitorSpec, batch: dict[str, np.ndarray]) -> Answer:
        monitors = Monitors([spec])
        monitors.update(batch)
        return dict(monitors.results()["timed"]["values"])

    def work() -> Callable[[], Answer]:
        values = figures(by_user if per_user else plain, columns)
        if not per_user:
            return lambda: {"auc": values["auc"]}
        # The peer has no per-user AUC, but that of a single user is the plain AUC.
        return lambda: {"auc": figures(by_user, columns | {"uid": np.zeros_like(columns["uid"])})["uauc"]}

    return work


def scikit_learn(folder: Path, threads: int) -> Callable[[], Callable[[], Answer]]:
    from sklearn.metrics import roc_auc_score

    columns = dict(np.load(folder / "rows.npz"))

    def work() -> Callable[[], Answer]:
        auc = float(roc_auc_score(columns["label"], columns["pred"]))
        return lambda: {"auc": auc}

    return work


_PEER = "scikit-learn roc_auc_score"
CASES = [
    Case("eight-figures", 10_000_000, generate, partial(ours, False), scikit_learn, _PEER, tolerance=1e-5),
    Case("per-user-auc", 10_000_000, generate, partial(ours, True), scikit_learn, _PEER, tolerance=1e-8),
]
