"""What a metric is: states that merge, and the named figures that they give. `methods.py` lists them all."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ctrprep.config.monitors import MonitorSpec
from ctrprep.metrics.sample import Sample

Figures = dict[str, float]  # NaN or infinite where undefined
KeyTypes = Mapping[str, Any]  # as pydantic takes them

_SUSPECT_AUC = 0.4
_TITLES = {
    "actual_ctr": "Actual CTR",
    "predicted_ctr": "Predicted CTR",
    "ins_count": "INS Count",
    "user_count": "User Count",
    "session_count": "Session Count",
}


class State(Protocol):
    def add(self, sample: Sample) -> None: ...

    def merge(self, other: Self) -> None: ...

    def arrays(self) -> Iterator[tuple[str, NDArray[Any]]]:
        """What to save."""

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Fill a new state from what was saved."""


class Resources(NamedTuple):
    details: bool  # whether to spend time on figures that only `details` gives
    memory_limit: int  # in bytes, for a monitor that keeps rows
    spill_dir: str | None


class Monitor(ABC):
    figures: ClassVar[tuple[str, ...]]  # the names of those that `read` gives
    detail_figures: ClassVar[tuple[str, ...]] = ()  # those among its `details`, which can gate too
    keys: ClassVar[KeyTypes] = {}  # what it takes in a monitors file, beyond the keys that all take
    keeps_rows: ClassVar[bool] = False  # Those that do share the memory limit.
    spec: MonitorSpec
    states: list[State]

    @abstractmethod
    def __init__(self, spec: MonitorSpec, resources: Resources) -> None: ...

    @abstractmethod
    def read(self) -> tuple[Figures, list[str]]:
        """The figures, and notes on them. A note says why a figure is undefined."""

    def details(self) -> dict[str, Any]:
        return {}

    def make_room(self) -> None:  # noqa: B027
        """Called before any monitor changes, so that a full disk leaves no half update."""

    def message(self, figures: Figures) -> str:
        """Paddle's line. It rounds figures to float32 first, which can change the sixth decimal."""
        parts = [f"{self.spec.name}:"]
        with np.errstate(over="ignore"):
            for key, value in figures.items():
                shown = value if isinstance(value, int) else f"{np.float32(value):.6f}"
                parts.append(f"{_TITLES.get(key, key.upper())}={shown}")
        return " ".join(parts)


def wrong_column_hint(spec: MonitorSpec, auc: float) -> Iterator[str]:
    if auc < _SUSPECT_AUC:
        yield (
            f"An AUC of {auc:.3f} is far below 0.5: {' '.join(spec.targets)!r} may be the wrong output "
            "column, such as the probability of no click."
        )
