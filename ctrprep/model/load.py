"""Loads a converted model. Nothing here needs TensorFlow."""

import os
import sys
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Protocol

import numpy as np

from ctrprep import fs
from ctrprep.columns.batch import Batch, Provenance
from ctrprep.config.load import load_schema
from ctrprep.config.schema import Schema
from ctrprep.errors import DataError, ModelError, UsageError
from ctrprep.fs.urls import bare
from ctrprep.model.encoding import Encoding, read_encoding
from ctrprep.model.feeding.binding import Binding, Overrides
from ctrprep.model.feeding.feed import conform_all, require_in_table
from ctrprep.model.feeding.feeder import Feeder
from ctrprep.model.feeding.made_up import made_up_cells, made_up_feed
from ctrprep.model.feeding.requests import RequestFeeder, bind_to_fields
from ctrprep.model.feeding.stand_ins import HashedIds, without_hashing
from ctrprep.model.folders import HeldFolder, is_model_folder, newest_model, replacing, writable_folder
from ctrprep.model.inference.predictor import PADDLE_ERRORS, Predictor, summary
from ctrprep.model.layer import LayerRunner, load_layer
from ctrprep.model.manifest import ENCODING_FILE, ModelManifest, Training, read_manifest
from ctrprep.model.prelude.file import load_prelude
from ctrprep.model.prelude.steps import Prelude
from ctrprep.model.prelude.values import Array

if TYPE_CHECKING:
    from ctrprep.model.training.calls import SafeCalls
    from ctrprep.model.training.days import PreparedDays
    from ctrprep.model.training.figures import Epoch
    from ctrprep.model.training.state import OptimizerState

_SCHEMAS: Final = (str, os.PathLike, Schema)
_BATCHES_REMEMBERED = 2  # to check a saved model on


class Rows(Protocol):
    """A day, a window of days or a batch."""

    @property
    def provenance(self) -> Provenance | None: ...


SchemaOrRows = str | os.PathLike[str] | Schema | Rows


class Model:
    """A converted model: a prelude on the host, then Paddle. Several threads may call it at once."""

    def __init__(
        self,
        folder: Path,
        manifest: ModelManifest,
        threads: int | None = None,
        *,
        origin: str = "",
        maps_tables: bool = False,
    ) -> None:
        """One with an `origin` is a user's, whose folder may be replaced while it is in use.

        Mapped tables are shared between processes, but would change under a server if `cp` overwrote them.
        """
        self.folder = folder
        self.manifest = manifest
        self.files: Callable[[], Path] = HeldFolder(folder).path if origin else lambda: folder
        self._origin = origin
        self._prelude = load_prelude(folder)
        self._preludes: dict[tuple[tuple[str, int], ...], Prelude] = {}
        self._runner: Predictor | LayerRunner = Predictor(
            self.files, threads or 1, onednn=manifest.onednn, maps_tables=maps_tables
        )
        self._loading = threading.Lock()
        self._feeder = Feeder(manifest, read_encoding(str(folder / ENCODING_FILE)))
        self._requests: RequestFeeder | None = None
        self._batches_seen: deque[list[Array]] = deque(maxlen=_BATCHES_REMEMBERED)

    def __repr__(self) -> str:
        inputs = ", ".join(f"{spec.name}: {spec}" for spec in self.manifest.inputs)
        outputs = ", ".join(f"{spec.name}: {spec}" for spec in self.manifest.outputs)
        return f"<Model ({inputs}) -> ({outputs})>"

    @property
    def has_prelude(self) -> bool:
        return bool(self._prelude.steps)

    def predict(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        """The outputs by name, for arrays or lists by input name. They follow the training of `layer`."""
        from ctrprep.tamed_paddle import paddle

        # The predictor has been verified only on the CPU, so on another device the layer runs.
        needs_layer = self.manifest.is_trainable and paddle.get_device() != "cpu"
        runner = self._layer_runner() if needs_layer else self._runner
        arrays = self.layer_arrays(inputs)
        try:
            outputs = runner.run(arrays)
        except PADDLE_ERRORS as error:
            raise ModelError(
                f"The model failed on these inputs: {summary(error)}.",
                hint="Check that all have the same number of rows, and that their ids and lengths suit it.",
            ) from error
        return {spec.name: array for spec, array in zip(self.manifest.outputs, outputs, strict=True)}

    def score(self, rows: Any) -> dict[str, Array]:
        """The outputs by name, for raw input fields in a mapping or DataFrame, which the model encodes."""
        if self._requests is None:
            self._requests = RequestFeeder(
                self.manifest.inputs, self._known_encoding(), self._feeder.overrides
            )
        return self.predict(self._requests.feed(rows))

    @property
    def encoding(self) -> Encoding | None:
        """How raw fields became its inputs in training: by the first schema that it was bound to."""
        return self._feeder.encoding

    def _known_encoding(self) -> Encoding:
        if self.encoding is None:
            hint = "Call `model.bind(schema)` with the one that it was trained on, or convert with --schema."
            raise UsageError("The model does not know how raw fields were encoded for it.", hint=hint)
        return self.encoding

    def bind(self, schema: SchemaOrRows, overrides: Overrides | None = None) -> Binding:
        """Work out which columns of a schema or day feed which inputs. The result feeds batches."""
        self._requests = None
        if isinstance(schema, _SCHEMAS):
            return self._feeder.bind(Encoding.of(load_schema(schema)), overrides)
        return self._feeder.bind_rows(schema.provenance or Provenance({}), overrides)

    def __call__(self, batch: Batch | Mapping[str, Any], *, sparse: bool = True) -> dict[str, Any]:
        """The outputs by name as tensors with gradients, and their logits.

        Tables have `sparse` gradients for the optimisers that take them, and dense ones for all others.
        """
        return self._outputs_of(partial(self._safe_calls, sparse), batch)

    def _outputs_of(self, layer: Callable[..., Any], batch: Batch | Mapping[str, Any]) -> dict[str, Any]:
        from ctrprep.tamed_paddle import paddle

        manifest = self.manifest
        inputs = self.layer_inputs(self._feeder.feed(batch, is_training=paddle.is_grad_enabled()))
        tensors = layer(*inputs, with_logits=True) if manifest.logits_of else layer(*inputs)
        outputs = {spec.name: tensor for spec, tensor in zip(manifest.outputs, tensors, strict=False)}
        for (name, added), logits in zip(manifest.logits.items(), tensors[len(outputs) :], strict=True):
            outputs[added] = logits.reshape(outputs[name].shape)
        return outputs

    @cached_property
    def _safe_calls(self) -> "SafeCalls":
        from ctrprep.model.training.calls import SafeCalls

        return SafeCalls(self.layer)

    @cached_property
    def _optimizer(self) -> "OptimizerState":
        from ctrprep.model.training.state import OptimizerState

        return OptimizerState.read(self.files())

    def fit(
        self,
        days: "PreparedDays",
        epochs: int = 1,
        batch_size: int = 1024,
        learning_rate: float = 0.002,
        *,
        shuffle_seed: int | None = 0,
        outputs: Mapping[str, str | None] | None = None,
        save_to: str | os.PathLike[str] | None = None,
        save_every_minutes: float = 15,
        verbose: bool = True,
    ) -> list["Epoch"]:
        """Train every task with Adam on a day, or on a window in the order of its days.

        It goes on from the optimiser's saved state, and from the batch where the same call was cut short.
        It returns the figures of each epoch.
        `outputs` names a task's output where the names do not tell, or leaves a task out with None.
        With `save_to`, the model is saved there at the end, on the way, and when it is interrupted.

            model.fit(ctrprep.open_day("prepared/2026-12-24"), save_to="trained/2026-12-24")
        """
        from ctrprep.model.training.days import training_days
        from ctrprep.model.training.loop import Run, Settings, Trainee

        settings = Settings(epochs, batch_size, learning_rate, shuffle_seed, save_every_minutes, verbose)
        layer, names = self.layer, [spec.name for spec in self.manifest.outputs]
        trainee = Trainee(
            layer, partial(self._outputs_of, layer), self.manifest.logits, self._optimizer, self.save
        )
        planned = training_days(days, self.encoding.schema if self.encoding else None, names, outputs or {})
        return Run(trainee, planned, settings, save_to).train()

    def parameters(self) -> list[Any]:
        return list(self.layer.parameters())

    def save(self, folder: str | os.PathLike[str]) -> ModelManifest:
        """Write the model with its present weights. One that lies there is replaced whole, or not at all."""
        from ctrprep.model.saving import write_model

        layer, batches = self.layer, list(self._batches_seen) or [self._example()]
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        manifest = replace(
            self.manifest,
            training=Training(
                self._origin,
                self.manifest.source_digest,
                tuple(sorted(self._feeder.days)),
                now,
                self.manifest.seen_days,
            ),
            bind=self._feeder.overrides,
            verified_on="the last batches that it was given" if self._batches_seen else "generated inputs",
        )
        with replacing(writable_folder(folder)) as draft:
            self._optimizer.write(draft)
            if self.encoding:
                (draft / ENCODING_FILE).write_bytes(self.encoding.to_bytes())
            return write_model(layer, manifest, self.files(), batches, draft, has_prelude=self.has_prelude)

    def adapt(self, days: SchemaOrRows, *, without: Collection[str] = ()) -> "Model":
        """The same model for the encoding of a day, a window or a schema. This one stays as it is.

        It keeps what it has learned, and says what it kept and what starts anew. If nothing differs, it is
        this model itself. The features that are named in `without` are left as they were.
        """
        from ctrprep.model.adapting.model import Adaptation, Differences

        day = (
            Encoding.of(load_schema(days))
            if isinstance(days, _SCHEMAS)
            else Encoding.of_rows(days.provenance)
        )
        if self.encoding is None and self.manifest.training:  # ctrprep 0.2 saved it, and recorded none
            self.bind(days)
        if not (differences := Differences(self._known_encoding(), day, without)):
            return self
        manifest = replace(self.manifest, bind=self._feeder.overrides)
        adaptation = Adaptation(manifest, self._prelude, self.files(), self.layer, self._example())
        scratch = tempfile.TemporaryDirectory(prefix="ctrprep-model-")
        with fs.storage_errors(scratch.name):
            layer = adaptation.write(differences, Path(scratch.name))
        model = Model(Path(scratch.name), adaptation.manifest, origin=self._origin)
        weakref.finalize(model, scratch.cleanup)
        model._runner, model._feeder.days = LayerRunner(layer), set(self._feeder.days)
        model._optimizer = deepcopy(self._optimizer.adapted(adaptation.layer.row_sources))
        sys.stderr.writelines(f"{story}\n" for story in adaptation.stories)
        return model

    def _example(self) -> list[Array]:
        """A batch of the layer's inputs, to check a saved or adapted model on."""
        feed = made_up_feed(self.manifest.inputs)
        if self.encoding:
            binding = bind_to_fields(self.manifest.inputs, self.encoding, self._feeder.overrides)
            feed |= made_up_cells(binding, self.encoding.schema)
        try:
            return self.layer_arrays(feed)
        except DataError as error:
            if self._batches_seen:
                return self._batches_seen[-1]
            raise UsageError(
                "There is nothing to check the model on.", hint="Call it on a batch first."
            ) from error

    @property
    def layer(self) -> Any:
        """The trainable `paddle.nn.Layer`. It returns a tuple, in the order of `manifest.outputs`."""
        if not self.manifest.is_trainable:
            hint = "It can only `predict`. Train it with the code that it was exported from."
            raise UsageError(
                "A native Paddle inference model has no layer.", hint=hint, file=self.manifest.source
            )
        return self._layer_runner().layer

    def _layer_runner(self) -> LayerRunner:
        with self._loading:
            # Paddle leaves no sign of a changed weight, so from now on `predict` runs the layer itself.
            if isinstance(self._runner, Predictor):
                self._runner = LayerRunner(load_layer(self.files()))
            return self._runner

    def layer_inputs(self, inputs: Mapping[str, Any]) -> list[Any]:
        """The tensors to call `layer` with, for the same inputs that `predict` takes."""
        from ctrprep.tamed_paddle import shared_tensor

        arrays = self.layer_arrays(inputs)
        self._batches_seen.append(arrays)
        return [shared_tensor(array.copy()) for array in arrays]

    def layer_arrays(self, inputs: Mapping[str, Any]) -> list[Array]:
        """What `inference/` takes, for the same inputs that `predict` takes."""
        hashed = {
            name: ids for name in self._prelude.inputs if isinstance(ids := inputs.get(name), HashedIds)
        }
        prelude = self._prelude_for(tuple((name, ids.buckets) for name, ids in hashed.items()))
        others = iter(conform_all([spec for spec in self.manifest.inputs if spec.name not in hashed], inputs))
        values = prelude.run(
            [
                np.asarray(hashed[name].ids, np.int64) if name in hashed else next(others)
                for name in prelude.inputs
            ]
        )
        arrays = [np.asarray(value, order="C") for value in values]
        for spec, name, array in zip(self.manifest.layer_inputs, self._prelude.outputs, arrays, strict=True):
            require_in_table(spec, array, lambda: " or ".join(prelude.sources([name])))  # noqa: B023
        return arrays

    def _prelude_for(self, hashed: tuple[tuple[str, int], ...]) -> Prelude:
        if hashed not in self._preludes:
            own = [spec.name for spec in self.manifest.inputs if (spec.name, spec.hash_buckets) in hashed]
            if len(own) < len(hashed):
                raise UsageError("These inputs were made for another model.", hint="Use this one's `bind`.")
            self._preludes[hashed] = without_hashing(self._prelude, own)
        return self._preludes[hashed]


def load_model(folder: str | os.PathLike[str], *, threads: int | None = None) -> Model:
    """Load what `ctrprep convert` or `Model.save` wrote, or the newest in a folder of such models.

    `threads` is how many oneDNN may use; one by default.
    The folder holds code that `layer` runs, so load only models that you trust.
    """
    location = fs.location(folder)
    if not is_model_folder(fs.list_names(location)):
        location = newest_model(location) or location
    manifest = read_manifest(location)
    with ExitStack() as copied:
        local = Path(copied.enter_context(fs.local_folder(location))).absolute()
        model = Model(local, manifest, threads, origin=bare(location) if fs.is_url(location) else str(local))
        weakref.finalize(model, copied.pop_all().close)
    return model
