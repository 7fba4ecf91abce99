"""What flows through a prelude: NumPy arrays, tensors of strings, and lookup tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.data.text import Text

Array = NDArray[Any]

# Where a string lies in its buffer. NumPy rearranges these like any other element, and zeros are empty strings.
SPAN = np.dtype([("start", np.int32), ("end", np.int32)])


@dataclass(frozen=True)
class Strings:
    """A tensor of byte strings of any shape."""

    data: NDArray[np.uint8]  # padded like a `Text`'s
    spans: Array

    @classmethod
    def from_text(cls, text: Text, shape: Sequence[int] = (-1,)) -> "Strings":
        spans = np.empty(len(text), SPAN)
        spans["start"], spans["end"] = text.starts, text.ends
        return cls(text.data, spans.reshape(shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.spans.shape)

    @property
    def text(self) -> Text:
        """The strings in row-major order."""
        return Text(self.data, self.spans["start"].flatten(), self.spans["end"].flatten())

    @property
    def lengths(self) -> NDArray[np.int32]:
        return np.asarray(self.spans["end"] - self.spans["start"])


Tensor = Array | Strings


@dataclass(frozen=True, eq=False)
class Table:
    """The contents of a lookup table: value `i` belongs to key `i`, and the keys are distinct."""

    keys: Tensor
    values: Tensor


Value = Tensor | Table


def as_tensor(values: Any) -> Tensor:
    """Numbers as an array; `Text`, or str or bytes in any nesting, as `Strings`."""
    if isinstance(values, Strings):
        return values
    if isinstance(values, Text):
        return Strings.from_text(values)
    array = np.asarray(values)
    if array.dtype.kind not in "OSUT":
        return array
    # Fixed-width strings have lost their trailing NULs.
    array = np.asarray(values, dtype=object)
    return Strings.from_text(Text.from_strings(array.ravel().tolist()), array.shape)


def to_numpy(tensor: Tensor) -> Array:
    """Strings become an array of `bytes` objects, as TensorFlow takes and gives them."""
    if isinstance(tensor, Strings):
        return np.array(tensor.text.to_list(), dtype=object).reshape(tensor.shape)
    return tensor


def dtype_name(tensor: Tensor) -> str:
    return "string" if isinstance(tensor, Strings) else str(tensor.dtype.name)
