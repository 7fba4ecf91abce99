"""Loads a converted model. Nothing here needs TensorFlow."""

import os
import shutil
import tempfile
import threading
import weakref
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np

from ctrprep import storage
from ctrprep.config.load import load_schema
from ctrprep.config.schema import Schema
from ctrprep.errors import ModelError, UsageError
from ctrprep.model.binding import Binding, Overrides, bind
from ctrprep.model.feed import conform_all, require_in_table
from ctrprep.model.layer import LayerRunner, load_layer
from ctrprep.model.manifest import ModelManifest, read_manifest
from ctrprep.model.predictor import PADDLE_ERRORS, Predictor, summary
from ctrprep.model.prelude import Prelude
from ctrprep.model.prelude_file import load_prelude
from ctrprep.model.stand_ins import HashedIds, without_hashing
from ctrprep.model.values import Array


class Model:
    """A converted model: a prelude on the host, then Paddle. Several threads may call it at once."""

    def __init__(self, folder: Path, manifest: ModelManifest, threads: int | None = None) -> None:
        self.folder = folder
        self.manifest = manifest
        self._prelude = load_prelude(folder)
        self._preludes: dict[tuple[tuple[str, int], ...], Prelude] = {}
        self._runner: Predictor | LayerRunner = Predictor(folder, threads or 1, onednn=manifest.onednn)
        self._loading = threading.Lock()

    def __repr__(self) -> str:
        inputs = ", ".join(f"{spec.name}: {spec}" for spec in self.manifest.inputs)
        outputs = ", ".join(f"{spec.name}: {spec}" for spec in self.manifest.outputs)
        return f"<Model ({inputs}) -> ({outputs})>"

    def predict(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        """The outputs by name, for arrays or lists by input name. They follow the training of `layer`."""
        arrays = self.layer_arrays(inputs)
        try:
            outputs = self._runner.run(arrays)
        except PADDLE_ERRORS as error:
            raise ModelError(
                f"The model failed on these inputs: {summary(error)}.",
                hint="Check that all have the same number of rows, and that their ids and lengths suit it.",
            ) from error
        return {spec.name: array for spec, array in zip(self.manifest.outputs, outputs, strict=True)}

    def bind(self, schema: str | os.PathLike[str] | Schema, overrides: Overrides | None = None) -> Binding:
        """Works out which of the schema's columns feed which inputs. Its `feed` turns batches into inputs."""
        return bind(self.manifest.inputs, load_schema(schema), overrides)

    @property
    def layer(self) -> Any:
        """The trainable `paddle.nn.Layer`. It returns a tuple, in the order of `manifest.outputs`."""
        with self._loading:
            # Paddle leaves no sign of a changed weight, so from now on `predict` runs the layer itself.
            if isinstance(self._runner, Predictor):
                self._runner = LayerRunner(load_layer(self.folder))
            return self._runner.layer

    def layer_inputs(self, inputs: Mapping[str, Any]) -> list[Any]:
        """The tensors to call `layer` with, for the same inputs that `predict` takes."""
        from ctrprep.tamed_paddle import paddle

        return [paddle.to_tensor(array) for array in self.layer_arrays(inputs)]

    def layer_arrays(self, inputs: Mapping[str, Any]) -> list[Array]:
        """What `inference/` takes, for the same inputs that `predict` takes."""
        hashed = {
            name: ids for name in self._prelude.inputs if isinstance(ids := inputs.get(name), HashedIds)
        }
        prelude = self._prelude_for(tuple((name, ids.buckets) for name, ids in hashed.items()))
        cells = ChainMap({name: ids.cells for name, ids in hashed.items()}, cast(Any, inputs))
        values = prelude.run(conform_all(self.manifest.inputs, cells))
        arrays = [np.asarray(value, order="C") for value in values]
        for spec, name, array in zip(self.manifest.layer_inputs, self._prelude.outputs, arrays, strict=True):
            require_in_table(spec, array, lambda: " or ".join(prelude.sources([name])))  # noqa: B023
        return arrays

    def _prelude_for(self, hashed: tuple[tuple[str, int], ...]) -> Prelude:
        if hashed not in self._preludes:
            own = {
                spec.name: spec.dtype
                for spec in self.manifest.inputs
                if (spec.name, spec.hash_buckets) in hashed
            }
            if len(own) < len(hashed):
                raise UsageError("These inputs were made for another model.", hint="Use this one's `bind`.")
            self._preludes[hashed] = without_hashing(self._prelude, own)
        return self._preludes[hashed]


def load_model(folder: str | os.PathLike[str], *, threads: int | None = None) -> Model:
    """Load what `ctrprep convert` wrote. `threads` is how many oneDNN may use; one by default.

    The folder holds code that `layer` runs, so load only models that you trust.
    """
    location = storage.location(folder)
    manifest = read_manifest(location)
    if not storage.is_url(location):
        return Model(Path(location).absolute(), manifest, threads)
    download = tempfile.mkdtemp(prefix="ctrprep-model-")
    try:
        storage.copy_folder(location, download)
        model = Model(Path(download), manifest, threads)
    except BaseException:
        shutil.rmtree(download)
        raise
    weakref.finalize(model, shutil.rmtree, download, ignore_errors=True)
    return model
