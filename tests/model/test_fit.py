"""`model.fit`, against Keras and against losses written in TensorFlow."""

import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import ctrprep
from ctrprep.cli.main import main
from ctrprep.config.outline import outline_of
from ctrprep.config.schema import LabelKind, Loss, Task, TaskSpace
from ctrprep.deployments.ports import free_port
from ctrprep.model.training import adam
from ctrprep.model.training.state import OptimizerState
from ctrprep.tamed_paddle import paddle

CONFIG = """
data_config {
  label_fields: ["click", "buy"] sample_weight: "weight"
  input_fields { input_name: "click" input_type: INT32 } input_fields { input_name: "buy" input_type: INT32 }
  input_fields { input_name: "weight" input_type: FLOAT }
  input_fields { input_name: "user" input_type: INT64 }
  input_fields { input_name: "price" input_type: FLOAT }
  input_fields { input_name: "grade" input_type: INT32 }
}
feature_configs { input_names: "user" num_buckets: 60 }
feature_configs { input_names: "price" feature_type: RawFeature }
feature_configs { input_names: "grade" feature_type: RawFeature }
"""
ROWS, BATCH = 161, 16  # the last batch has one row


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("day"), np.random.default_rng(0)
    whole = [random.integers(0, size, ROWS) for size in (2, 2, 60, 3)]
    columns = [*whole[:2], random.uniform(0.5, 3, ROWS), whole[2], random.normal(size=ROWS), whole[3]]
    (folder / "rows.csv").write_text(
        "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
    )
    (folder / "p.config").write_text(CONFIG)
    with pytest.raises(SystemExit, match="0"):
        main(["read", str(folder / "p.config"), str(folder / "rows.csv"), "--out", str(folder / "day")])
    return ctrprep.open_day(folder / "day")


def columns_of(batch):
    return {name: batch[name].values.reshape(-1) for name in batch}


def weights_of(model):
    return np.concatenate([each.numpy().reshape(-1) for each in model.parameters()])


@pytest.fixture(scope="module")
def two_heads(tmp_path_factory, convert_here):
    """A Keras model, and the folder of its conversion."""
    keras.utils.set_random_seed(0)
    inputs = {"user": keras.Input((), dtype="int64", name="user"), "price": keras.Input((1,), name="price")}
    joined = keras.layers.Concatenate()([keras.layers.Embedding(60, 4)(inputs["user"]), inputs["price"]])
    hidden = keras.layers.Dense(8, "tanh")(joined)
    model = keras.Model(inputs, {name: keras.layers.Dense(1, "sigmoid")(hidden) for name in ("click", "buy")})
    model.export(source := tmp_path_factory.mktemp("keras"), verbose=False)
    return model, convert_here(source)


@pytest.mark.slow
def test_two_heads_train_as_in_keras_through_save_and_load(two_heads, day, tmp_path, capsys):
    peer, folder = two_heads
    peer.compile(keras.optimizers.Adam(0.01), dict.fromkeys(("click", "buy"), "binary_crossentropy"))
    for _ in range(2):
        ctrprep.load_model(folder).fit(day, 1, BATCH, 0.01, save_to=(folder := tmp_path / "trained"))
        for rows in map(columns_of, day.batches(BATCH, 0)):
            feed = {"user": rows["user"], "price": rows["price"][:, None]}
            labels = {name: rows[name][:, None] for name in ("click", "buy")}
            peer.train_on_batch(feed, labels, dict.fromkeys(labels, rows["weight"]))
    feed = {"user": np.arange(60), "price": np.ones((60, 1), "f")}
    for name, found in ctrprep.load_model(folder).predict(feed).items():
        np.testing.assert_allclose(found, peer(feed)[name], atol=1e-5)
        assert np.abs(found - ctrprep.load_model(two_heads[1]).predict(feed)[name]).max() > 0.01
    assert "Epoch 1/1, 161 rows: loss click " in capsys.readouterr().err


def test_an_interrupted_run_goes_on_where_it_stopped(two_heads, day, tmp_path, monkeypatch, request):
    # A test run that was started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    whole, step, calls = ctrprep.load_model(two_heads[1]), adam.Adam.step, []
    whole.fit(day, 2, BATCH)

    def interrupted(*arguments):
        calls.append(step(*arguments))
        if len(calls) == 14 * len(whole.parameters()) + 2:  # in the middle of a step
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(adam.Adam, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ctrprep.load_model(two_heads[1]).fit(day, 2, BATCH, save_to=tmp_path / "model")
    resumed = ctrprep.load_model(tmp_path / "model")
    assert [epoch.rows for epoch in resumed.fit(day, 2, BATCH)] == [ROWS - 4 * BATCH]
    np.testing.assert_allclose(weights_of(resumed), weights_of(whole), atol=1e-6)
    assert [epoch.rows for epoch in resumed.fit(day, 2, BATCH)] == [ROWS, ROWS]


def test_a_run_that_dies_goes_on_from_its_last_save(two_heads, day, tmp_path, monkeypatch):
    whole, model = ctrprep.load_model(two_heads[1]), ctrprep.load_model(two_heads[1])
    whole.fit(day, 1, 64)
    save = model.save
    monkeypatch.setattr(model, "save", lambda folder: save(folder).dies)
    with pytest.raises(AttributeError, match="dies"):
        model.fit(day, 1, 64, save_to=tmp_path / "model", save_every_minutes=0)
    resumed = ctrprep.load_model(tmp_path / "model")
    assert resumed.fit(day, 1, 64)[0].rows == ROWS - 64
    np.testing.assert_allclose(weights_of(resumed), weights_of(whole), atol=1e-6)


@pytest.fixture(scope="module")
def heads(convert_function):
    """A model with EasyRec's outputs for each kind of task, its function and its variables."""
    random = np.random.default_rng(1)
    variables = [tf.Variable(random.normal(0, 0.5, shape).astype("f")) for shape in ((60, 4), (4, 9))]

    def function(user):
        raw = tf.gather(variables[0], user) @ variables[1]
        ctr, cvr = tf.sigmoid(raw[:, 0]), tf.sigmoid(raw[:, 1])
        return {
            "logits_ctr": raw[:, 0],
            "probs_ctr": ctr,
            "probs_cvr": cvr,
            "probs_ctcvr": ctr * cvr,
            "y_watch": raw[:, 2],
            "probs_grade": tf.nn.softmax(raw[:, 3:6]),
            "logits_ltv": raw[:, 6:],
            "y_ltv": tf.exp(raw[:, 7]),
        }

    return convert_function(function, variables, user=("int64", [None])), function, variables


def with_tasks(day, *tasks):
    schema = replace(ctrprep.load_schema(Path(day.folder).with_name("p.config")), stated_tasks=tasks)
    other = day.of_files(day.files, day.rows)
    other.provenance = replace(day.provenance, outline=outline_of(schema), days=("2026-12-24",))
    return other


def task(name, label, output, loss="CLASSIFICATION", scale=1.0, **others):
    return Task(name, label, output=output, weight="weight", losses=(Loss(loss, scale),), **others)


def mean(losses, weights):
    return tf.reduce_sum(losses * weights) / max(np.count_nonzero(weights), 1)


def entropy(labels, probabilities):
    return -labels * tf.math.log(probabilities) - (1 - labels) * tf.math.log(1 - probabilities)


def ziln(rows, logits):
    sigma, safe = tf.nn.softplus(logits[:, 2]), np.where(rows["price"] > 0, rows["price"], 1)
    density = tf.exp(-((np.log(safe) - logits[:, 1]) ** 2) / (2 * sigma**2)) / (safe * sigma * 2.5066283)
    is_paid = (rows["price"] > 0).astype("f")
    of_all = entropy(is_paid, tf.sigmoid(logits[:, 0])) + 0.01 * (logits[:, 1] ** 2 + logits[:, 2] ** 2)
    return mean(of_all, rows["weight"]) + mean(-tf.math.log(density), rows["weight"] * is_paid)


CLICKED = (TaskSpace("click"),)
KINDS = {
    "esmm": (
        [
            task("click", "click", "probs_ctr"),
            Task("buy", "buy", spaces=CLICKED, output="probs_cvr"),
            task("both", "buy", "probs_ctcvr", scale=3, zero_unless="click"),
        ],
        lambda rows, out: (
            mean(entropy(rows["click"], out["probs_ctr"]), rows["weight"])
            + 3 * mean(entropy(rows["click"] * rows["buy"], out["probs_ctcvr"]), rows["weight"])
        ),
    ),
    "space_and_regression": (
        [
            task("buy", "buy", "probs_cvr", spaces=CLICKED),
            task("watch", "price", "y_watch", "L2_LOSS", kind=LabelKind.REAL),
        ],
        lambda rows, out: (
            mean(entropy(rows["buy"], out["probs_cvr"]), rows["weight"] * rows["click"])
            + mean((rows["price"] - out["y_watch"]) ** 2, rows["weight"])
        ),
    ),
    "classes": (
        [task("grade", "grade", "probs_grade", kind=LabelKind.CLASS)],
        lambda rows, out: mean(
            keras.losses.sparse_categorical_crossentropy(rows["grade"], out["probs_grade"]), rows["weight"]
        ),
    ),
    "ziln": (
        [task("ltv", "price", "y_ltv", "ZILN_LOSS", kind=LabelKind.REAL)],
        lambda rows, out: ziln(rows, out["logits_ltv"]),
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_task_trains_as_its_loss_says(heads, day, kind):
    (folder, function, variables), (tasks, loss_of) = heads, KINDS[kind]
    model, optimizer, start = (
        ctrprep.load_model(folder),
        keras.optimizers.Adam(0.01),
        [*map(tf.identity, variables)],
    )
    [epoch] = model.fit(with_tasks(day, *tasks), 1, 64, 0.01, shuffle_seed=None)
    total = 0
    for batch in day.batches(64):
        with tf.GradientTape() as tape:
            rows = {name: values.astype("f") for name, values in columns_of(batch).items()}
            loss = loss_of(rows, function(batch["user"].values))
        optimizer.apply(tape.gradient(loss, variables), variables)
        total += float(loss) * len(batch) / ROWS
    expected = function(np.arange(60))
    for variable, value in zip(variables, start, strict=True):
        variable.assign(value)
    assert sum(epoch.losses.values()) == pytest.approx(total, 1e-5)
    for name, found in model.predict({"user": np.arange(60)}).items():
        np.testing.assert_allclose(found, expected[name], atol=2e-5)


@pytest.mark.parametrize(
    ("tasks", "options", "message"),
    [
        ([task("click", "click", "probs_ctr", "PAIR_WISE_LOSS")], {}, "PAIR_WISE_LOSS of the task 'click'"),
        ([task("click", "click", None)], {}, "known to predict the task 'click'"),
        ([task("click", "click", "y_watch")], {}, "'click' needs a probability"),
        ([task("click", "click", "probs_grade")], {}, "does not suit the task 'click'"),
        ([task("ltv", "price", "y_watch", "ZILN_LOSS")], {}, "'ltv' needs the three"),
        ([task("user", "user", "probs_grade", kind=LabelKind.CLASS)], {}, "'user' has a class outside the 3"),
        (KINDS["esmm"][0], {"outputs": {"clik": None}}, "'clik', which is no task"),
        (KINDS["esmm"][0], {"outputs": {"click": "p"}}, "no output 'p'"),
        (KINDS["esmm"][0], {"outputs": {"click": None, "both": None}}, "no task to train"),
        (KINDS["esmm"][0], {"epochs": 0}, "epochs must be"),
        (KINDS["esmm"][0], {"learning_rate": float("nan")}, "learning_rate must be"),
        (KINDS["esmm"][0], {"save_to": Path(__file__).parent}, "holds more than"),
    ],
)
def test_what_cannot_be_trained_is_refused_by_name(heads, day, tasks, options, message):
    model = ctrprep.load_model(heads[0])
    before = weights_of(model)
    with pytest.raises(ctrprep.CtrprepError, match=message):
        model.fit(with_tasks(day, *tasks), **options)
    np.testing.assert_array_equal(weights_of(model), before)


def test_a_table_that_is_also_used_as_a_whole(convert_function, day):
    table = tf.Variable(np.random.default_rng(2).normal(size=(60, 2)).astype("f"))

    def function(user):
        return {"y": tf.reduce_sum(tf.gather(table, user), 1) + tf.reduce_mean(table**2)}

    model, optimizer = (
        ctrprep.load_model(convert_function(function, [table], user=("int64", [None]))),
        keras.optimizers.Adam(0.002),
    )
    model.fit(with_tasks(day, task("price", "price", "y", "L2_LOSS", kind=LabelKind.REAL)), 1, 64)
    for rows in map(columns_of, day.batches(64, 0)):
        with tf.GradientTape() as tape:
            loss = mean((rows["price"] - function(rows["user"])["y"]) ** 2, rows["weight"])
        optimizer.apply([tf.convert_to_tensor(tape.gradient(loss, table))], [table])
    np.testing.assert_allclose(weights_of(model), table.numpy().reshape(-1), atol=1e-6)


def test_an_easyrec_export_gets_the_gradients_of_its_own_layer(cases, convert_here, cli, tmp_path):
    """Its lookups, which may lack an id, are joined on the host."""
    case = cases / "easyrec-models/din_sequences"
    plain = ctrprep.load_model(convert_here(case / "saved_model"))
    keep = ",".join(plain.bind(case / "pipeline.config").raw_columns)
    inputs = case / "pipeline.config", case / "data.csv"
    assert cli("read", *inputs, "--out", tmp_path / "day", "--keep", keep).status == 0
    model, day = ctrprep.load_model(plain.folder), ctrprep.open_day(tmp_path / "day")
    model.fit(day)
    [batch], [label] = day.batches(), plain.encoding.schema.labels
    labels = paddle.to_tensor(batch[label.name].values[:, 0], "float32")
    paddle.nn.functional.binary_cross_entropy_with_logits(plain(batch)["logits"], labels).backward()
    model.save(tmp_path / "saved")
    for name, moments in OptimizerState.read(tmp_path / "saved").moments.items():
        expected = plain.layer.state_dict()[name].grad.numpy()
        found = np.zeros_like(expected).reshape(len(expected), -1)
        found[moments.rows] = moments.values[:, 0] / 0.1
        np.testing.assert_allclose(found.reshape(expected.shape), expected, atol=1e-6, err_msg=name)


def test_models_of_earlier_releases_train(cli, tmp_path):
    fixtures = Path(__file__).parents[1] / "store/fixtures"
    (tmp_path / "rows.csv").write_text("1,u1,0.5,a:1,a\n0,u2,2,b:1,b\n")
    inputs = fixtures / "version_1/schema.config", tmp_path / "rows.csv"
    assert cli("read", *inputs, "--out", tmp_path / "day", "--keep", "user,price").status == 0
    window = ctrprep.open_days(fixtures / "release_0.2/prepared", last=2, until="2026-12-02")
    day = ctrprep.open_day(tmp_path / "day")
    for folder, days in (("version_1/prepared/models", day), ("release_0.2/trained", window)):
        first, *_, last = ctrprep.load_model(fixtures / folder).fit(days, 4, save_to=tmp_path / "trained")
        assert last.losses["click"] < first.losses["click"]
    assert last.holdout["click"].keys() == {"loss", "auc"}


def test_an_output_can_be_named(heads, day):
    rows = with_tasks(day, task("click", "click", None), task("buy", "buy", None))
    [epoch] = ctrprep.load_model(heads[0]).fit(rows, outputs={"click": "probs_cvr", "buy": None})
    assert list(epoch.losses) == ["click"]


def test_sampled_negatives_need_their_weights(heads, day):
    rows = with_tasks(day, replace(task("click", "click", "probs_ctr"), weight=None))
    rows.is_sampled = True
    with pytest.raises(ctrprep.UsageError, match="'click' does not use the weights"):
        ctrprep.load_model(heads[0]).fit(rows)


def test_a_loss_that_is_not_finite_stops_it_and_saves_nothing(heads, day, tmp_path):
    model = ctrprep.load_model(shutil.copytree(heads[0], tmp_path / "model"))
    with pytest.raises(ctrprep.ModelError, match=r"'buy' is nan on batch 2 of 2026-12-24"):
        model.fit(with_tasks(day, *KINDS["space_and_regression"][0]), 1, BATCH, 1e25, save_to=model.folder)
    assert np.isfinite(weights_of(model)).all()
    assert ctrprep.load_model(model.folder).manifest == ctrprep.load_model(heads[0]).manifest


RANK = """
import sys, numpy as np, ctrprep
from ctrprep.tamed_paddle import paddle
folder, day, out = sys.argv[1], ctrprep.open_day(sys.argv[2]), sys.argv[3]
fitted, own, rank = ctrprep.load_model(folder), ctrprep.load_model(folder), paddle.distributed.get_rank()
fitted.fit(day, 2, 16, 0.01, save_to=f"{out}/model")
batch = next(day.batches(32)).slice(16 * rank, 16 * rank + 16)
try:
    own(batch)
    sys.exit("It would drift.")
except ctrprep.UsageError:
    wrapper = paddle.DataParallel(own.layer)
optimizer = paddle.optimizer.SGD(0.5, parameters=own.parameters())
for _ in range(2):
    outputs = own(batch)
    (outputs["click"] * outputs["buy"]).mean().backward()
    optimizer.step()
    optimizer.clear_grad()
weights = [np.concatenate([each.numpy().ravel() for each in model.parameters()]) for model in (fitted, own)]
np.save(f"{out}/{rank}.npy", weights)
"""


@pytest.mark.slow
def test_two_ranks_end_equal_and_agree_with_one(two_heads, day, tmp_path):
    (tmp_path / "rank.py").write_text(RANK)
    master = f"127.0.0.1:{free_port()}"
    launch = [
        "-m",
        "paddle.distributed.launch",
        "--host",
        "127.0.0.1",
        "--master",
        master,
        "--nproc_per_node",
        "2",
    ]
    command = [sys.executable, *launch, "rank.py", two_heads[1], day.folder, tmp_path]
    subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, check=True, timeout=600
    )

    fitted, own = ctrprep.load_model(two_heads[1]), ctrprep.load_model(two_heads[1])
    fitted.fit(day, 2, BATCH, 0.01)
    optimizer = paddle.optimizer.SGD(0.5, parameters=own.parameters())
    for _ in range(2):
        outputs = own(next(day.batches(32)))
        (outputs["click"] * outputs["buy"]).mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    first, second = (np.load(tmp_path / f"{rank}.npy") for rank in range(2))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, [weights_of(fitted), weights_of(own)], atol=1e-5)
    np.testing.assert_array_equal(weights_of(ctrprep.load_model(tmp_path / "model")), first[0])
