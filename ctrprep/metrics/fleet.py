"""Stand-ins for `paddle.distributed.metric` and the metric object that it drives."""

import os
from typing import Any

from ctrprep.config.monitors import DEFAULT_BUCKET_SIZE, MonitorSpec, Phase
from ctrprep.errors import UsageError, suggest
from ctrprep.metrics.monitors import Monitors
from ctrprep.metrics.monitors_file import load_monitors

_PHASE_WORDS = {"join": Phase.JOINING, "update": Phase.UPDATING}
_PHASE_NUMBERS = {Phase.JOINING: 1, Phase.UPDATING: 0}


class Metric:
    """Monitors with phases. A batch feeds those of the current phase, and reading one resets it."""

    def __init__(self) -> None:
        self.phase = _PHASE_NUMBERS[Phase.JOINING]
        self._monitors = Monitors(())

    def flip_phase(self) -> None:
        self.phase = 1 - self.phase

    def update(self, batch: Any) -> None:
        """Feed a mapping of arrays or tensors, or a DataFrame."""
        self._monitors.update(batch, only=self.get_metric_name_list(self.phase))

    def get_metric_name_list(self, phase: int = -1) -> list[str]:
        """The monitors of phase 1 (joining), 0 (updating) or -1 (both)."""
        return [spec.name for spec in self._monitors.specs if phase in (-1, _PHASE_NUMBERS[spec.phase])]

    def read(self, name: str) -> dict[str, Any]:
        """A monitor's entry of `Monitors.results()`. The monitor starts afresh."""
        if name not in (names := self.get_metric_name_list()):
            raise UsageError(f"There is no monitor named {name!r}.", hint=suggest(name, names))
        return self._monitors.take(name)


def init_metric(
    metric_ptr: Metric,
    metric_yaml_path: str | os.PathLike[str],
    cmatch_rank_var: str = "",
    mask_var: str = "",
    uid_var: str = "",
    phase: int = -1,
    cmatch_rank_group: str = "",
    ignore_rank: bool = False,
    bucket_size: int = DEFAULT_BUCKET_SIZE,
) -> None:
    """Add a file's monitors. As in Paddle, the file decides all that the middle six arguments name."""

    metric_ptr._monitors.extend(load_monitors(metric_yaml_path, bucket_size))


def print_metric(metric_ptr: Metric, name: str) -> str:
    """The monitor's message line. The monitor starts afresh."""
    return str(metric_ptr.read(name)["message"])


def print_auc(metric_ptr: Metric, is_day: bool, phase: str = "all") -> list[str]:
    """The message lines of the day or pass monitors of a phase: "join", "update" or "all"."""
    if phase != "all" and phase not in _PHASE_WORDS:
        raise UsageError(f"There is no phase {phase!r}.", hint=suggest(phase, ["all", *_PHASE_WORDS]))
    specs = [spec for spec in metric_ptr._monitors.specs if spec.is_per_pass != bool(is_day)]
    return [print_metric(metric_ptr, spec.name) for spec in specs if _is_of_phase(spec, phase)]


def _is_of_phase(spec: MonitorSpec, word: str) -> bool:
    if word == "all":
        return True
    return word in spec.name and (not spec.is_per_pass or spec.phase == _PHASE_WORDS[word])
