from datetime import UTC, date, datetime

import pytest

from ctrprep.config.gates import Gates
from ctrprep.stages.gates import check_gates
from ctrprep.store.manifest import Manifest, MonitorResult


def monitors(auc, copc=1.0):
    return {
        "day": MonitorResult(method="AucCalculator", values={"auc": auc, "copc": copc}, message=""),
        "users": MonitorResult(method="WuAucCalculator", values={"wuauc": 0.1}, message=""),
    }


def past(auc, verdict="ready", accepted=False):
    manifest = Manifest(
        job="j", day=date.min, verdict=verdict, monitors=monitors(auc), finished_at=datetime.now(UTC)
    )
    return manifest.summary().model_copy(update={"accepted": accepted})


DROP = Gates(max_auc_drop=0.02)


@pytest.mark.parametrize(
    ("gates", "today", "earlier", "codes"),
    [
        (Gates(), monitors(None, None), [], []),
        (Gates(min_auc=0.6, copc=(0.8, 1.25)), monitors(0.6, 1.25), [], []),
        (
            Gates(min_auc=0.6, copc=(0.8, 1.25)),
            monitors(0.59, 0.79),
            [],
            ["auc_below_minimum", "copc_out_of_range"],
        ),
        (Gates(min_auc=0.0), monitors(None), [], ["gate_undefined"]),
        (Gates(copc=(0.8, 1.25)), monitors(0.7, None), [], ["gate_undefined"]),
        (Gates(min_auc=0.6), {}, [], ["gate_undefined"]),
        (Gates(min_auc=0.6, monitors=("users",)), monitors(0.7), [], ["gate_undefined"]),
        (DROP, monitors(0.7), [], ["auc_not_compared"]),
        (DROP, monitors(0.7), [past(0.71), past(0.9), past(0.71)], []),
        (DROP, monitors(0.7), [past(0.75), past(0.5, "blocked"), past(0.5, "blocked")], ["auc_dropped"]),
        (DROP, monitors(0.7), [past(0.8), past(0.8), past(0.7, accepted=True)], []),
    ],
)
def test_metric_gates(gates, today, earlier, codes):
    assert [finding.code for finding in check_gates(gates, today, earlier)] == codes
