"""Readers for SavedModels, frozen graphs and Keras files. None of them runs the graph."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import message, text_format

from ctrprep.convert import tf_ops
from ctrprep.convert.source import KERAS_SUFFIXES, SAVED_MODEL_FILES
from ctrprep.convert.sources.export import Checkpoint, Export, Variable, data_inputs, node_name
from ctrprep.convert.tf_ops import AssetFileDef, SavedModel, VariableDef
from ctrprep.errors import ModelError, UsageError, suggest

_INIT_SIGNATURE = "__saved_model_init_op"


def read_export(path: Path, signature: str | None, scratch: Path) -> Export:
    if path.is_dir():
        return _read_saved_model(path, signature)
    if path.suffix.lower() in KERAS_SUFFIXES:
        return replace(_read_saved_model(_export_keras(path, scratch), signature), signature=None)
    if signature:
        raise UsageError("A frozen graph has no signatures.", hint="Use --inputs and --outputs instead.")
    graph_def = _parse(path, tf.compat.v1.GraphDef(), "a frozen GraphDef")
    if not graph_def.node or not all(node.op for node in graph_def.node):
        raise _unreadable(path, "a frozen GraphDef")
    return Export(graph_def, path.parent)


def _parse(path: Path, proto: Any, kind: str) -> Any:
    try:
        if path.suffix.lower() == ".pbtxt":
            return text_format.Parse(path.read_text("utf-8-sig"), proto)
        proto.ParseFromString(path.read_bytes())
    except (message.DecodeError, text_format.ParseError, UnicodeDecodeError) as error:
        raise _unreadable(path, kind) from error
    return proto


def _unreadable(path: Path, kind: str) -> ModelError:
    return ModelError(
        f"{path.name} is damaged, or is not {kind}.",
        hint="The choices are: a SavedModel folder, a frozen .pb or .pbtxt file, a .keras or .h5 file.",
    )


def _export_keras(path: Path, scratch: Path) -> Path:
    import keras

    try:
        # Safe mode refuses the Python code that a Lambda layer carries.
        keras.saving.load_model(path, compile=False, safe_mode=True).export(scratch / "keras", verbose=False)
    except Exception as error:  # Keras raises whatever its layers do
        raise ModelError(
            f"Keras cannot load and export this file: {tf_ops.reason(error)}.",
            hint="If it has custom or Lambda layers, call `model.export(folder)` where they are defined, "
            "and convert that folder.",
        ) from error
    return scratch / "keras"


def _read_saved_model(folder: Path, wanted: str | None) -> Export:
    path = next(folder / name for name in SAVED_MODEL_FILES if (folder / name).exists())
    graphs = _parse(path, SavedModel(), "a SavedModel").meta_graphs
    if not graphs:
        raise _unreadable(path, "a SavedModel")
    meta = min(graphs, key=lambda graph: list(graph.meta_info_def.tags) != ["serve"])
    name = _choose_signature(meta, wanted)
    _inline_asset_names(meta)
    saver = meta.saver_def
    prefix = folder / "variables" / "variables"
    return Export(
        meta.graph_def,
        folder / "assets",
        inputs=_tensors(meta.signature_def[name].inputs) if name else {},
        outputs=_tensors(meta.signature_def[name].outputs) if name else {},
        signature=name,
        checkpoint=Checkpoint(saver.restore_op_name, saver.filename_tensor_name, prefix)
        if saver.restore_op_name
        else None,
        initialisers=_initialisers(meta),
        variables=_object_variables(meta)
        if meta.HasField("object_graph_def")
        else _collected_variables(meta),
    )


def _choose_signature(meta: Any, wanted: str | None) -> str | None:
    names = sorted(name for name in meta.signature_def if not name.startswith("__saved_model_"))
    if wanted and wanted not in names:
        raise UsageError(f"The model has no signature {wanted!r}.", hint=suggest("", names))
    if wanted or "serving_default" in names:
        return wanted or "serving_default"
    if len(names) > 1:
        raise UsageError(
            "The model has several signatures, and none is serving_default.",
            hint=f"Choose one with --signature. {suggest('', names)}",
        )
    if not names and meta.HasField("object_graph_def"):
        raise ModelError("The model has no signature.", hint="Save it again with `signatures=`.")
    return names[0] if names else None


def _tensors(infos: Any) -> dict[str, str]:
    """A sparse tensor counts as its three parts."""
    tensors = {}
    for key, info in sorted(infos.items()):
        if info.HasField("coo_sparse"):
            for part in ("indices", "values", "dense_shape"):
                tensors[f"{key}/{part}"] = getattr(info.coo_sparse, f"{part}_tensor_name")
        elif info.HasField("composite_tensor"):
            tensors |= {
                f"{key}/{index}": part.name for index, part in enumerate(info.composite_tensor.components)
            }
        else:
            tensors[key] = info.name
    return tensors


def _collection(meta: Any, key: str, kind: str) -> list[Any]:
    return list(getattr(meta.collection_def[key], kind).value) if key in meta.collection_def else []


def _inline_asset_names(meta: Any) -> None:
    """Make a constant of each tensor that TensorFlow's loader would feed with the name of an asset."""
    collected = _collection(meta, "saved_model_assets", "any_list")
    assets = [
        *meta.asset_file_def,
        *(AssetFileDef.FromString(item.value) for item in collected),
    ]
    names = {node_name(asset.tensor_info.name): asset.filename for asset in assets}
    for node in meta.graph_def.node:
        if node.name in names:
            node.op = "Const"
            node.ClearField("attr")
            node.attr["dtype"].type = tf.string.as_datatype_enum
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(names[node.name]))


def _initialisers(meta: Any) -> tuple[str, ...]:
    if _INIT_SIGNATURE in meta.signature_def:
        return (node_name(meta.signature_def[_INIT_SIGNATURE].outputs[_INIT_SIGNATURE].name),)
    keys = ("saved_model_main_op", "legacy_init_op")
    return tuple(name for key in keys for name in _collection(meta, key, "node_list"))


def _collected_variables(meta: Any) -> dict[str, Variable]:
    def names(key: str) -> set[str]:
        records = map(VariableDef.FromString, _collection(meta, key, "bytes_list"))
        return {node_name(record.variable_name) for record in records}

    trainable = names("trainable_variables")
    return {name: Variable(name, name in trainable) for name in names("variables")} if trainable else {}


def _object_variables(meta: Any) -> dict[str, Variable]:
    """The objects that a function captured are the last inputs of each call to it."""
    objects, variables = meta.object_graph_def, {}
    for call in meta.graph_def.node:
        if "f" in call.attr and call.attr["f"].func.name in objects.concrete_functions:
            captured = objects.concrete_functions[call.attr["f"].func.name].bound_inputs
            for edge, index in zip(data_inputs(call)[::-1], captured[::-1], strict=False):
                if objects.nodes[index].HasField("variable"):
                    saved = objects.nodes[index].variable
                    variables[node_name(edge)] = Variable(saved.name, saved.trainable)
    return variables
