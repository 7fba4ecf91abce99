"""The AUC within users or sessions: EasyRec's two metrics, and Paddle's."""

from operator import attrgetter
from typing import ClassVar

from ctrprep.config.monitors import MonitorSpec
from ctrprep.config.validation import Name, one_of
from ctrprep.metrics.buckets import ratio
from ctrprep.metrics.groups import Groups, GroupSums
from ctrprep.metrics.monitor import Figures, KeyTypes, Monitor, Resources, wrong_column_hint

_REDUCTIONS = {  # the sum that each divides, and its divisor
    "mean": attrgetter("auc", "groups"),
    "mean_by_sample_num": attrgetter("auc_by_rows", "rows"),
    "mean_by_positive_num": attrgetter("auc_by_positives", "positives"),
}


class Gauc(Monitor):
    figures: ClassVar[tuple[str, ...]] = ("user_count", "ins_count", "gauc")
    keys: ClassVar[KeyTypes] = {"uid": Name, "reduction": one_of(_REDUCTIONS)}
    keeps_rows = True
    _unit = "user"
    _pairs_margin = 0.0

    def __init__(self, spec: MonitorSpec, resources: Resources) -> None:
        self.spec = spec
        self._groups = Groups(resources.memory_limit, resources.spill_dir)
        self.states = [self._groups]

    def make_room(self) -> None:
        self._groups.store.make_room()

    def read(self) -> tuple[Figures, list[str]]:
        sums = self._groups.sums(self._pairs_margin)
        notes = list(wrong_column_hint(self.spec, ratio(sums.auc_by_rows, sums.rows)))
        if not sums.groups:
            notes.append(f"AUC per {self._unit} is undefined: no {self._unit} has rows of both classes.")
        values = (int(sums.groups), int(sums.rows), *self._means(sums))
        return dict(zip(self.figures, values, strict=True)), notes

    def _means(self, sums: GroupSums) -> list[float]:
        return [ratio(*_REDUCTIONS[self.spec.reduction](sums))]


class SessionAuc(Gauc):
    figures = ("session_count", "ins_count", "session_auc")
    keys: ClassVar[KeyTypes] = {"session_id": Name, "reduction": Gauc.keys["reduction"]}
    _unit = "session"


class WuAuc(Gauc):
    """Paddle adds a small margin to each divisor, and ends its line with a space."""

    figures = ("user_count", "ins_count", "uauc", "wuauc")
    keys: ClassVar[KeyTypes] = {"uid": Name}
    _pairs_margin = 1e-9

    def message(self, figures: Figures) -> str:
        return super().message(figures) + " "

    def _means(self, sums: GroupSums) -> list[float]:
        margin = 1e-10 if sums.groups else 0.0
        return [ratio(sums.auc, sums.groups + margin), ratio(sums.auc_by_rows, sums.rows + margin)]
