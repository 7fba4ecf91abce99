"""Arithmetic from a config, as a tree that is evaluated without running the config's text."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Expression:
    operator: str  # "name", "number", or the name of a NumPy function that the parser allows
    operands: tuple["Expression", ...] = ()
    name: str = ""
    number: float = 0.0

    def evaluate(self, columns: Mapping[str, "NDArray[Any]"]) -> "NDArray[Any]":
        """The value in each row, in the columns' float type. Comparisons give 0 or 1."""
        import numpy as np

        dtype = np.result_type(np.float32, *columns.values())
        if self.operator == "name":
            return columns[self.name].astype(dtype, copy=False)
        with np.errstate(all="ignore"):
            if self.operator == "number":
                return np.asarray(self.number, dtype)
            operands = [operand.evaluate(columns) for operand in self.operands]
            return np.asarray(getattr(np, self.operator)(*operands), dtype)
