"""Arithmetic from a config, as a tree that is evaluated without running the config's text."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The name under which a formula reads a STRING label's cells as bytes. No input can have it.
TEXT = ""


@dataclass(frozen=True)
class Expression:
    operator: str  # "name", "constant", "type", "type_of", or a key of `elementwise.OPERATIONS`
    operands: tuple["Expression", ...] = ()
    name: str = ""  # of an input or a type
    value: float | bytes | None = None  # of a constant, which takes the type of the array that it meets

    @property
    def names(self) -> set[str]:
        """The inputs that it reads."""
        return (
            {self.name} if self.operator == "name" else set().union(*(each.names for each in self.operands))
        )

    def evaluate(self, columns: Mapping[str, "NDArray[Any]"]) -> "NDArray[Any]":
        """The value in each row, in the type that training gives it. A constant has no dimensions."""
        import numpy as np

        from ctrprep.config.formulas.elementwise import apply, as_tensor

        def value_of(node: Expression) -> Any:
            match node.operator:
                case "name":
                    return columns[node.name]
                case "constant":
                    return node.value
                case "type":
                    return np.dtype(node.name)
                case "type_of":
                    return as_tensor(value_of(node.operands[0])).dtype
            return apply(node.operator, [value_of(operand) for operand in node.operands])

        with np.errstate(all="ignore"):
            return as_tensor(value_of(self))
