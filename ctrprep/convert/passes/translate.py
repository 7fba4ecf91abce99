"""From NodeDefs to our graph, on demand from the outputs: calls are inlined, dead code is never seen."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from ctrprep.convert import tf_ops
from ctrprep.convert.graph import Graph, UnsupportedError, Value, Weight, deep_recursion
from ctrprep.convert.passes.blocks import Guard, Loop, build_choice
from ctrprep.convert.passes.body import Body, Condition, Ref
from ctrprep.convert.passes.builder import Builder
from ctrprep.convert.sources.export import TABLES, VARIABLES, Export, node_name
from ctrprep.convert.sources.reference import Reference
from ctrprep.errors import ModelError

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
IFS = ("If", "StatelessIf")
CASES = ("Case", "StatelessCase")
WHILES = ("While", "StatelessWhile")
FRAME_OPS = ("Enter", "Exit", "LoopCond", "Merge", "NextIteration", "Switch")
STRUCTURAL_OPS = ("Const", "Placeholder", *VARIABLES, *TABLES, *CALLS, *IFS, *CASES, *WHILES, *FRAME_OPS)

Argument = Callable[[], Value]


@deep_recursion()
def translate(export: Export, reference: Reference) -> Graph:
    source = _Source(export, reference)
    inputs = {
        name: source.placeholder(name, export.nodes[node_name(tensor)])
        for name, tensor in export.inputs.items()
    }
    scope = Scope(source, Body(export.graph_def.node), "")
    scope.values.update({(node_name(export.inputs[name]), 0): value for name, value in inputs.items()})
    return Graph(
        inputs, {name: scope.value(scope.body.ref(tensor)) for name, tensor in export.outputs.items()}
    )


def _later(function: Callable[[Any], Value], key: object) -> Argument:
    """A closure, where `functools.partial` would put a C frame into the recursion."""
    return lambda: function(key)


class _Source:
    """What all scopes share: the builder, the functions, and the values that the model stores."""

    def __init__(self, export: Export, reference: Reference) -> None:
        self.export, self.reference, self.builder = export, reference, Builder()
        self.body_of = cache(lambda function: Body(export.functions[function].node_def))
        self._stored: dict[tuple[Body, str], Value] = {}

    def placeholder(self, name: str, node: Any) -> Value:
        self.builder.name = name
        kind = tf_ops.read_attrs(node)["dtype"], tf_ops.read_shape(node.attr["shape"].shape)
        return self.builder.own("Placeholder", [kind]).output

    def stored(self, body: Body, node: Any) -> Value:
        if (body, node.name) not in self._stored:
            make = (
                self._constant if node.op == "Const" else self._table if node.op in TABLES else self._variable
            )
            self._stored[body, node.name] = make(node)
        return self._stored[body, node.name]

    def _constant(self, node: Any) -> Value:
        attrs = tf_ops.read_attrs(node)
        array, dtype = attrs["value"], attrs["dtype"]
        if "float" in dtype and array.ndim and not self.export.checkpoint:
            # Freezing has turned the variables into constants; their uses will tell which they were.
            return self.builder.own(
                "Weight", [(dtype, array.shape)], value=Weight(lambda: array, None)
            ).output
        return self.builder.constant(array, dtype)

    def _variable(self, node: Any) -> Value:
        self._require_top_level(node)
        read, dtype = partial(self.reference.read_variable, node.name), tf_ops.read_attrs(node)["dtype"]
        if "float" not in dtype:
            return self.builder.constant(read(), dtype)
        shape = tf_ops.read_shape(node.attr["shape"].shape)
        if shape is None or None in shape:
            shape = read().shape
        if variable := self.export.variables.get(node.name):
            self.builder.name = variable.name
        return self.builder.own(
            "Weight", [(dtype, shape)], value=Weight(read, variable.trainable if variable else None)
        ).output

    def _table(self, node: Any) -> Value:
        self._require_top_level(node)
        return self.builder.own(
            "Table", [("resource", ())], value=self.reference.read_table(node.name)
        ).output

    def _require_top_level(self, node: Any) -> None:
        if self.export.nodes.get(node.name) != node:
            raise UnsupportedError("makes its state inside a function, where it cannot be read")


class Scope:
    """The values of one graph, or of one call to a function."""

    def __init__(
        self, source: _Source, body: Body, prefix: str, arguments: dict[str, Argument] | None = None
    ) -> None:
        self.source, self.body, self.prefix, self.arguments = source, body, prefix, arguments or {}
        self.builder = source.builder
        self.values: dict[Ref, Value] = {}
        self._calls: dict[str, Callable[[int], Value]] = {}
        self._frames: dict[str, Loop[Ref]] = {}

    def value(self, ref: Ref) -> Value:
        if ref not in self.values:
            self.values[ref] = self.translate(ref)
        return self.values[ref]

    def translate(self, ref: Ref) -> Value:
        name, index = ref
        if name in self.arguments:
            return self.arguments[name]()
        node, op = self.body.nodes[name], self.body.op(ref)
        if op in FRAME_OPS:
            return self._frame_op(op, ref)
        if op in (*CALLS, *IFS, *CASES, *WHILES) or op in self.source.export.functions:
            if name not in self._calls:
                self._calls[name] = self._functional_op(node)
            return self._calls[name](index)
        inputs = [self.value(each) for each in self.body.inputs(node)]
        self.builder.name = self.prefix + name
        try:
            outputs = self._plain_op(node, inputs)
        except UnsupportedError as error:
            hint = "If an input has no shape, give it one with --shape."
            raise ModelError(f"The {node.op} node {self.prefix + name!r} {error}.", hint=hint) from error
        self.values.update({(name, position): value for position, value in enumerate(outputs)})
        return outputs[index]

    def _plain_op(self, node: Any, inputs: list[Value]) -> Sequence[Value]:
        if node.op in ("Const", *VARIABLES, *TABLES):
            return [self.source.stored(self.body, node)]
        recorded = node.attr["_output_shapes"].list.shape if "_output_shapes" in node.attr else []
        if node.op == "EnsureShape":
            recorded = [node.attr["shape"].shape]
        return self.builder.apply(
            node.op, inputs, tf_ops.read_attrs(node), list(map(tf_ops.read_shape, recorded))
        )

    def _functional_op(self, node: Any) -> Callable[[int], Value]:
        """TensorFlow 2's calls, branches and loops, as a function from an output's position to its value."""
        name = self.prefix + node.name
        arguments = [_later(self.value, ref) for ref in self.body.inputs(node)]
        if node.op in self.source.export.functions:
            return self._call(node.op, name, arguments)
        attrs = tf_ops.read_attrs(node)
        if node.op in CALLS:
            return self._call(attrs["f"], name, arguments)
        if node.op in WHILES:

            def iteration(variable: Callable[[int], Value]) -> tuple[Value, Callable[[int], Value]]:
                variables = [_later(variable, index) for index in range(len(arguments))]
                return self._call(attrs["cond"], name, variables)(0), self._call(
                    attrs["body"], name, variables
                )

            return Loop(self.builder, name, lambda index: arguments[index](), iteration).result
        functions = [attrs["then_branch"], attrs["else_branch"]] if node.op in IFS else attrs["branches"]
        selector = arguments[0]()
        tests = [selector]
        if node.op in CASES:
            tests = [
                self.builder.add("Equal", selector, self.builder.constant(i))
                for i in range(len(functions) - 1)
            ]
        return partial(self._choose, name, tests, functions, arguments[1:])

    def _choose(
        self, name: str, tests: list[Value], functions: list[str], arguments: list[Argument], index: int
    ) -> Value:
        """An output of the first function whose test holds, or else of the last."""
        if not tests:
            return self._call(functions[0], name, arguments)(index)

        def branch(side: bool, guard: Guard) -> Value:
            guarded = [_later(lambda argument: guard(argument()), each) for each in arguments]
            if side:
                return self._call(functions[0], name, guarded)(index)
            return self._choose(name, tests[1:], functions[1:], guarded, index)

        return build_choice(self.builder, name, tests[0], branch)

    def _call(self, function: str, name: str, arguments: list[Argument]) -> Callable[[int], Value]:
        definition = self.source.export.functions[function]
        names = [argument.name for argument in definition.signature.input_arg]
        scope = Scope(
            self.source, self.source.body_of(function), f"{name}/", dict(zip(names, arguments, strict=True))
        )
        results = [definition.ret[output.name] for output in definition.signature.output_arg]
        return lambda index: scope.value(scope.body.ref(results[index]))

    def _frame_op(self, op: str, ref: Ref) -> Value:
        """TensorFlow 1's branches and loops, which are found from their ends."""
        if op == "Merge":
            predicate, sides = self.body.sides(ref)

            def branch(side: bool, guard: Guard) -> Value:
                if ref[1]:
                    return self.builder.constant(list(sides).index(side))
                return _Branch(self, (predicate, side), guard).value(sides[side])

            return build_choice(self.builder, self.prefix + ref[0], self.value(predicate), branch)
        if op == "Exit":
            switch = self.body.input(ref, 0)
            return self._frame(self.body.input(switch, 1)).result(self.body.input(switch, 0))
        if op == "Switch" and self.value(self.body.input(ref, 1)).constant is not None:
            return self.value(self.body.input(ref, 0))
        raise ModelError(
            f"The {op} node {ref[0]!r} lies inside a branch or loop, but its value is used outside.",
            hint="Choose outputs that lie outside it.",
        )

    def _frame(self, loop_cond: Ref) -> Loop[Ref]:
        def edge(merge: Ref, op: str) -> Ref:
            return self.body.input(self.body.loop_edge(merge, op) or merge, 0)

        def iteration(variable: Callable[[Ref], Value]) -> tuple[Value, Callable[[Ref], Value]]:
            frame = _Frame(self, variable)
            return frame.value(self.body.input(loop_cond, 0)), lambda merge: frame.value(
                edge(merge, "NextIteration")
            )

        if loop_cond[0] not in self._frames:
            name = self.prefix + loop_cond[0].removesuffix("/LoopCond")
            loop = Loop(self.builder, name, lambda merge: self.value(edge(merge, "Enter")), iteration)
            self._frames[loop_cond[0]] = loop
        return self._frames[loop_cond[0]]


class _Branch(Scope):
    """The nodes that lie behind one side of the Switch nodes of one predicate."""

    def __init__(self, outer: Scope, condition: Condition, guard: Guard) -> None:
        super().__init__(outer.source, outer.body, outer.prefix)
        self._outer, self._condition, self._guard = outer, condition, guard

    def translate(self, ref: Ref) -> Value:
        if self._condition not in self.body.conditions(ref):
            return self._outer.value(ref)
        if self.body.op(ref) == "Switch" and self.body.origin(self.body.input(ref, 1)) == self._condition[0]:
            return self._guard(self.value(self.body.input(ref, 0)))
        return super().translate(ref)


class _Frame(Scope):
    """The nodes of one iteration of a loop."""

    def __init__(self, outer: Scope, variable: Callable[[Ref], Value]) -> None:
        super().__init__(outer.source, outer.body, outer.prefix)
        self._outer, self._variable = outer, variable

    def translate(self, ref: Ref) -> Value:
        op = self.body.op(ref)
        if op == "Enter":
            return self._outer.value(self.body.input(ref, 0))
        if op == "Merge" and self.body.loop_edge(ref, "Enter"):
            return self._variable(ref)
        if op == "Switch" and self.body.op(self.body.input(ref, 1)) == "LoopCond":
            return self.value(self.body.input(ref, 0))
        return super().translate(ref)
