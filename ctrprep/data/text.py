"""A column of byte strings that kernels can read without copying."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Bytes that can be read past the end of a chunk or a `Text`, so that kernels load whole words and vectors.
PADDING = 128


@dataclass(frozen=True)
class Text:
    """String `i` is `data[starts[i]:ends[i]]`. `data` can be read for PADDING bytes past every end."""

    data: NDArray[np.uint8]
    starts: NDArray[np.int32]
    ends: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.starts)
