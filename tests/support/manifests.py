"""Made-up manifests, for the views of one."""

from datetime import UTC, date, datetime, timedelta

import numpy as np

from ctrprep.findings import Example, Finding, Severity
from ctrprep.metrics.monitors import Monitors
from ctrprep.model.manifest import Difference, ModelInput, ModelManifest, TensorSpec
from ctrprep.profile.summary import ColumnKind, ColumnSummary, Comparison
from ctrprep.store.manifest import Manifest

DAY = date(2026, 12, 24)


def bare_manifest(**fields):
    required = {
        "job": "ads",
        "day": DAY,
        "verdict": "blocked",
        "finished_at": datetime(2026, 12, 25, tzinfo=UTC),
    }
    return Manifest(**required | fields)


def measure(folder, text, seed, click_rate=1):
    (folder / "monitors.yaml").write_text(
        "monitors: [{name: m, method: AucCalculator, phase: JOINING, label: y, target: p, slices: [device]}]"
    )
    monitors = Monitors.from_yaml(folder / "monitors.yaml", details=True)
    random = np.random.default_rng(seed)
    predicted = random.beta(2, 9, 4000)
    clicks = (random.random(4000) < predicted * click_rate).astype(int)
    monitors.update({"y": clicks, "p": predicted, "device": [text, "phone"] * 2000})
    return monitors


def full_manifest(folder, text="text", columns=3, click_rate=1):
    """Every section has content, and `text` stands wherever a user's text can."""
    monitors = measure(folder, text, 0, click_rate)
    result = monitors.results()["m"]
    names = [text, *(f"column_{number}" for number in range(1, columns))]
    example = Example(f"logs/{text}.csv", 4711, text)
    today = bare_manifest(
        job=text,
        reason=f"Too many bad rows in {text}.",
        rows=4000,
        bad_rows=7,
        findings=[
            Finding("bad_number", Severity.ERROR, f"Not a number: {text}", text, text, 7, (example,)),
            *(Finding("empty", Severity.WARNING, "It is empty.", column=name) for name in names[1::5]),
        ],
        label_rates={text: 0.18},
        monitors={text: result},
        monitor_details={text: monitors.details()["m"]},
        passes={f"{hour:02}00": {text: result} for hour in range(3)},
        rejected=[f"rejected/{text}.csv"],
        inputs=[{"path": example.file, "rows": 4000, "bad_rows": 7, "digest": "0"}],
        stages={"precheck": {"status": "ran", "seconds": 2.5, "splits": 4}, "read": {"status": "skipped"}},
        profile=[ColumnSummary(name, ColumnKind.IDS, 0.9, 1200, ((text, 0.3),)) for name in names],
        drift=[
            Comparison(name, "presence", "rows with a value", 0.9, 0.95, True, status)
            for name, status in zip(names, ["ok"] * (columns - 1) + ["error"], strict=True)
        ],
        baseline_days=7,
        conversion=ModelManifest(
            (ModelInput(text, "string", (None,)),),
            (),
            (TensorSpec(text, "float32", (None,)),),
            source=text,
            tolerance=1e-5,
            differences=(Difference(text, 64, 1.2e-7, 2.4e-7),),
            notices=(text,),
        ),
    )
    for age in range(7, 0, -1):
        changes = {"day": DAY - timedelta(days=age), "verdict": "ready", "rows": 4000 + 90 * age}
        today.trend.append(today.summary().model_copy(update=changes))
    return today
