"""A stage's key holds its LOGIC_VERSION, so a stored output is reused until that is raised.

After raising one, record the new outputs with CTRPREP_RECORD=1 pytest tests/flows/test_logic_versions.py.
"""

import hashlib
import json
import os
from importlib import import_module
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf

from ctrprep.check.tally import SplitCheck
from tests.support.jobs import SCHEMA
from tests.support.tf_models import write_module

RECORD = Path(__file__).with_name("logic_versions.json")
MORE = """
  input_fields { input_name: "tags" }
  input_fields { input_name: "seen" }
  input_fields { input_name: "kind" input_type: INT64 }
}
feature_configs { input_names: "tags" feature_type: TagFeature hash_bucket_size: 50 kv_separator: ":" }
feature_configs { input_names: "seen" feature_type: SequenceFeature hash_bucket_size: 50 }
feature_configs { input_names: "kind" feature_type: IdFeature num_buckets: 5 }
feature_configs { input_names: ["user", "kind"] feature_type: ComboFeature
  hash_bucket_size: 99 feature_name: "x" }
feature_configs { input_names: "price" feature_type: RawFeature boundaries: [2, 5] feature_name: "band" }
"""
LINES = [
    *(
        f"{n % 11 // 8},u{n % 17},{n % 32 / 4},{n % 8 / 8},t{n % 5}:0.5|t9:2,a{n % 7}|b,{n % 6}\n"
        for n in range(300)
    ),
    *("\n", "1,u1\n", "2,u1,1,0.5,,,0\n", "0,,x,0.5,,,0\n", '1,"u,2",NULL,0.25,t1,,\n'),
]


def serve(module, price, user):
    """Its sums are exact in float32, so every processor gives the same bits."""
    return {"probs": tf.gather(module.table, tf.strings.to_hash_bucket_fast(user, 1000)) + price / 16}


def rounded(document):
    return json.loads(json.dumps(document), parse_float=lambda text: f"{float(text):.6g}")


def outputs(job, manifest):
    day = job.output()
    [check] = (SplitCheck.from_bytes(path.read_bytes()) for path in day.glob("checks/*/check.bin"))
    model, converted = day / manifest["model"], manifest["conversion"]
    findings = [(each["code"], each["count"], each["message"]) for each in manifest["findings"]]
    return {
        "precheck": [findings, manifest["profile"], check.sample.hashes.tolist(), sorted(vars(check))],
        "read": [pa.ipc.open_file(day / name).read_all().to_pydict() for name in manifest["files"]],
        "convert": [
            (model / "model.py").read_text(),
            (model / "prelude.json").read_text(),
            converted["inputs"],
        ],
        "score": [pq.read_table(day / manifest["predictions"][0]).to_pydict(), manifest["monitors"]],
    }


def test_an_output_changes_only_with_its_stage_s_version(job, run):
    (job.folder / "schema.config").write_text(SCHEMA.replace("}\n}\n", "}" + MORE))
    inputs = tf.TensorSpec([None], name="price"), tf.TensorSpec([None], tf.string, name="user")
    write_module(job.folder / "export", serve, *inputs, table=tf.Variable([n / 4096 for n in range(1000)]))
    job.configure(model="export", gates={"max_bad_row_rate": 0.1}).write("a.csv", LINES)

    now = {}
    for stage, output in outputs(job, run(job)).items():
        text = json.dumps(rounded(json.loads(json.dumps(output, default=repr))))
        version = import_module(f"ctrprep.stages.{stage}").LOGIC_VERSION
        now[stage] = {"version": version, "digest": hashlib.sha256(text.encode()).hexdigest()[:16]}

    recorded = json.loads(RECORD.read_text())
    unraised = [
        name for name, was in recorded.items() if was != now[name] and was["version"] >= now[name]["version"]
    ]
    assert unraised == [], "These stages give another output. Raise their LOGIC_VERSION."
    if os.environ.get("CTRPREP_RECORD"):
        RECORD.write_text(json.dumps(now, indent=2) + "\n")
    assert json.loads(RECORD.read_text()) == now, "Record the new outputs, as this file's docstring says."
