"""Keeping a model from doing anything but arithmetic while it runs as the reference."""

import os
import re
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from ctrprep.convert import tf_ops
from ctrprep.convert.sources.export import VOCABULARY_READERS, Export

# Of the ops that TensorFlow marks as having effects, these touch nothing outside the session.
_HARMLESS = re.compile(
    r"Assert|Assign.*|Case|CheckNumerics.*|Destroy.*|If|InitializeTable.*|IsVariableInitialized|Multinomial|Mutex.*|Print"
    r"|(Anonymous)?(Mutable)?(Dense)?HashTable.*|LookupTable.*|Random(Uniform|StandardNormal|Shuffle).*"
    r"|ReadVariable.*|Resource.*|Rng.*|Scatter.*|Stack.*|Stateful.*|TensorArray.*|Timestamp|TruncatedNormal"
    r"|TemporaryVariable|Var(iable|Handle|IsInit).*|DisableCopyOnRead|While|StatelessRandomGet.*"
)
# These reach outside, whatever their mark says.
_OUTSIDE = re.compile(
    r".*(Dataset|Reader|Iterator|Rpc).*|(Read|Write)File|MatchingFiles|ImmutableConst|Debug(Identity|Nan|Num).*"
    r"|GenerateVocabRemapping|LoadAndRemapMatrix|Save.*|Restore.*|MergeV2Checkpoints|Abort|_.*"
)


def forbidden_nodes(export: Export) -> Iterator[tuple[Any, str]]:
    """The nodes that would run and must not, each with the reason."""
    roots = [*export.outputs.values(), *export.initialisers]
    nodes = export.with_bodies(export.reached(roots).values())
    if export.checkpoint:
        restoring = export.with_bodies(export.reached([export.checkpoint.restore_op]).values())
        nodes += [node for node in restoring if not node.op.startswith("Restore")]
    for node in nodes:
        if node.op not in export.functions and (reason := _objection(node)):
            yield node, reason


def _objection(node: Any) -> str | None:
    op_def = tf_ops.definition(node.op)
    if op_def is None:
        return "is a custom op, which TensorFlow itself does not have"
    if "PyFunc" in node.op:
        return "calls Python code"
    if node.op.startswith("IteratorGetNext"):
        return "reads a tf.data pipeline, so name its outputs with --inputs"
    if node.op == "PrintV2":
        reaches_out = tf_ops.read_attrs(node)["output_stream"].startswith(b"file:")
    else:
        reaches_out = _OUTSIDE.fullmatch(node.op) or (op_def.is_stateful and not _HARMLESS.fullmatch(node.op))
    return "touches files, or something else outside the graph" if reaches_out else None


def confine_vocabularies(graph_def: Any, folder: os.PathLike[str]) -> None:
    """Whatever path the graph computes for a vocabulary, only its last part is used, within `folder`."""
    bodies = [(function.node_def, ":output:0") for function in graph_def.library.function]
    for nodes, output in [(graph_def.node, ""), *bodies]:
        for reader in [node for node in nodes if node.op in VOCABULARY_READERS]:
            attrs = {
                "pattern": tf.compat.v1.AttrValue(s=rb"^(\C*[/\\])?"),
                "rewrite": tf.compat.v1.AttrValue(s=os.fsencode(folder).replace(b"\\", b"\\\\") + b"/"),
                "replace_global": tf.compat.v1.AttrValue(b=False),
            }
            name = f"{reader.name}/confined_path"
            nodes.add(name=name, op="StaticRegexReplace", input=[reader.input[1]], attr=attrs)
            reader.input[1] = name + output
