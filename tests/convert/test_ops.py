"""Every op against TensorFlow, in each form of a model. The cases are the tables in op_cases/."""

from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from ctrprep.convert.lowering.registry import LOWERINGS
from ctrprep.convert.passes.builder import EXPANSIONS
from ctrprep.convert.plan import make_plan
from ctrprep.convert.sources.export import Export
from ctrprep.convert.sources.reference import Reference
from ctrprep.convert.verify.compare import run_forms
from ctrprep.convert.writing.folder import write_layer
from ctrprep.model.inference.guards import OneDnnFor, write_guarded
from ctrprep.model.inference.publishing import run_with_plain_config
from ctrprep.model.load import Model
from ctrprep.model.manifest import INFERENCE_PROGRAM_FILE, SCORING_PROGRAM_FILE
from tests.support.op_cases import build_graph

FAMILIES = {
    path.stem: import_module(f"tests.convert.op_cases.{path.stem}").CASES
    for path in sorted(Path(__file__).with_name("op_cases").glob("*.py"))
}
WITH_EMPTY_TENSORS = ("control", "empty")


class Family:
    def __init__(self, name):
        self.name = name
        graph_def, self.feed, self.outputs = build_graph(FAMILIES[name])
        inputs = {name: f"{name}:0" for name in self.feed}
        outputs = {tensor: tensor for tensors in self.outputs.values() for tensor in tensors}
        self.export = Export(graph_def, Path(), inputs, outputs, initialisers=("init",))
        self.reference = Reference(self.export)
        self.plan = make_plan(self.export, self.reference)

    def run(self, folder):
        manifest = write_layer(self.plan.graph, self.plan.code, folder)
        # oneDNN fails on empty tensors, and the predictor would only fall back on the plain engine again.
        manifest = replace(manifest, onednn=self.name not in WITH_EMPTY_TENSORS)
        forms = run_forms(folder, manifest, self.plan.code, [self.feed])
        batch = Model(folder, manifest).layer_arrays(self.feed)
        onednn_for = OneDnnFor.DENSE_LAYERS if self.name in WITH_EMPTY_TENSORS else OneDnnFor.ALL
        write_guarded(folder / SCORING_PROGRAM_FILE, folder / INFERENCE_PROGRAM_FILE, onednn_for)
        [arrays] = run_with_plain_config(folder, [batch])
        forms["published program"] = [dict(zip(self.plan.graph.outputs, arrays, strict=True))]
        return self.reference.run(self.feed), forms


family = cache(Family)


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    return family(request.param), *family(request.param).run(tmp_path_factory.mktemp(request.param))


@pytest.mark.parametrize(
    ("results", "case"),
    [
        pytest.param(name, case, id=f"{name}-{case.name}")
        for name, cases in FAMILIES.items()
        for case in cases
    ],
    indirect=["results"],
    scope="module",
)
def test_op_agrees_with_tensorflow(results, case):
    converted, expected, forms = results
    for form, [outputs] in forms.items():
        for tensor in converted.outputs[case.name]:
            actual, wanted, label = outputs[tensor], expected[tensor], f"{tensor} in the {form}"
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(
                    actual, wanted, case.tolerance, case.tolerance, err_msg=label, strict=True
                )
            else:
                np.testing.assert_array_equal(actual, wanted, err_msg=label, strict=True)


def test_every_lowering_is_used_by_a_case():
    lowered = {node.op for name in FAMILIES for node in family(name).plan.code.lowered}
    assert sorted(LOWERINGS.keys() - lowered) == []


def test_every_expansion_is_used_by_a_case():
    exports = [family(name).export for name in FAMILIES]
    nodes = [
        node for each in exports for node in each.with_bodies(each.reached(each.outputs.values()).values())
    ]
    assert sorted(EXPANSIONS.keys() - {node.op for node in nodes}) == []
