"""One block's input fields, read as their declared types, with defaults filled in."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ctrprep.columns import strings
from ctrprep.columns.cells import Cells
from ctrprep.columns.faults import MAX_SHOWN, Rule
from ctrprep.columns.kernels.numbers import EMPTY, INVALID, NULL, OK
from ctrprep.columns.kernels.tables import count_empty
from ctrprep.columns.raw import RawColumn, RawColumns, RawTable
from ctrprep.columns.strings import Lod
from ctrprep.columns.text import Text, offsets_of
from ctrprep.config.schema import FieldType
from ctrprep.features import rules
from ctrprep.features.fault_log import FaultLog
from ctrprep.features.field_plan import DTYPES, PIECE_RULES, FieldPlan, NumberGroup
from ctrprep.features.inputs import InputRows, MixedColumns, Values
from ctrprep.features.items import (
    Items,
    Mask,
    as_bytes,
    convert,
    emptied,
    exact_text,
    positions_within,
    select,
)
from ctrprep.features.spelling import respell
from ctrprep.jit import kernel

_SHOWN_ITEMS = 40


class Fields:
    """A block's input fields. All numeric ones are read at once, used or not, and faults go to `log`."""

    def __init__(self, plan: FieldPlan, rows: InputRows, log: FaultLog) -> None:
        self.plan, self.log = plan, log
        self.rows = len(rows.row_lines)
        self._written = rows.columns
        self._columns = respell(plan, rows.columns, self.report) if plan.spellings else rows.columns
        self.cells, self.typed = _cells_and_others(self._columns)
        self.lists = frozenset(name for name, given in self.typed.items() if given.lod is not None)
        self._number_lists: dict[str, Items] = {}
        self._vector_layouts: dict[int, tuple[NDArray[np.int32], Lod]] = {}
        self.step_lods: dict[str, Lod] = {}  # by sequence feature, before any steps are cut off
        self._nulls: dict[str, Mask] = {}
        self.tables = {group.type: self._read_numbers(group) for group in plan.groups}

    @cached_property
    def unit_lod(self) -> Lod:
        return np.arange(self.rows + 1)

    def vector_layout(self, dim: int) -> tuple[NDArray[np.int32], Lod]:
        """The ids 0 to `dim - 1` in every row. Columns share them."""
        if dim not in self._vector_layouts:
            lod = self.unit_lod if dim == 1 else self.unit_lod * dim
            self._vector_layouts[dim] = np.tile(np.arange(dim, dtype=np.int32), self.rows), lod
        return self._vector_layouts[dim]

    def given(self, name: str) -> Values:
        return self._column(self._columns, name)

    def is_list(self, name: str) -> bool:
        return name in self.lists

    def empty(self, name: str) -> Mask:
        given = self.given(name)
        if given.lod is not None:
            empty = given.lod[1:] == given.lod[:-1]
        elif isinstance(given.values, Text):
            empty = given.values.starts == given.values.ends
        else:
            empty = np.zeros(self.rows, np.bool_)
        return np.asarray(empty if given.missing is None else empty | given.missing)

    def blank(self, name: str) -> Mask:
        """The rows that are empty, or hold a null marker for a number."""
        return self.empty(name) | self._nulls[name] if name in self._nulls else self.empty(name)

    def items(self, name: str, *, numeric: bool = False) -> Items:
        """One item a row, or a list where the format has lists. `numeric` says that text holds numbers."""
        field = self.plan.fields[name]
        if self.is_list(name):
            return self._number_lists[name] if name in self._number_lists else self._list(name)
        if field.type != FieldType.STRING:
            numbers = self.tables[field.type][self.plan.table_rows[name]]
            return Items(name, numbers.astype(DTYPES[field.type], copy=False))
        given = self.given(name)
        text = exact_text(given.values)
        if given.missing is not None:
            text = emptied(text, given.missing)
        if numeric and (nulls := strings.null_markers(text)).any():
            self._nulls[name] = nulls
            self.report(rules.NULL_MARKER, Items(name, text), nulls)
            text = emptied(text, nulls)
        if field.default and (empty := text.starts == text.ends).any():
            text = strings.replace(text, empty, Text.from_strings([field.default]))
        return Items(name, text)

    def single(self, name: str) -> Items:
        """The one number that each row should hold. A longer list reads as text that is no number."""
        items = self.items(name, numeric=True)
        return Items(name, self._joined(items)) if items.lods else items

    def pieces(self, name: str, separator: str, *, whole: bool = False, numeric: bool = False) -> Items:
        """A list a row, as it came or by splitting the cell. Empty pieces are kept only with `whole`."""
        items = self.items(name, numeric=numeric)
        if not items.lods:
            return items.split(separator, whole=whole)
        return items.keep(items.values.sizes > 0) if isinstance(items.values, Text) and not whole else items

    def numbers(self, items: Items, dtype: DTypeLike) -> NDArray[Any]:
        """Items as numbers. An empty cell gives 0."""
        values, statuses = convert(items.values, dtype)
        if statuses.any():
            empty = np.flatnonzero(statuses == EMPTY)
            rows = items.rows_of(empty)
            self.report(rules.EMPTY_NUMBER, items, empty[self.empty(items.field)[rows]])
            statuses[empty[self.blank(items.field)[rows]]] = OK
            self._report_statuses(PIECE_RULES, items, statuses)
        return values

    def report(self, rule: Rule, items: Items, broken: NDArray[Any]) -> None:
        """Note the items that a mask or ascending positions select."""
        positions = np.flatnonzero(broken) if broken.dtype == np.bool_ else broken
        if not len(positions):
            return
        rows = items.rows_of(positions)

        def show(index: int) -> str:
            cell = self.show(items.field, rows[index])
            return items.show(positions[index]) if items.lods and len(cell) > MAX_SHOWN else cell

        self.log.add(rule, items.field, rows, show)

    def report_given(self, rule: Rule, items: Items, broken: Mask) -> None:
        """Report the broken items, except for defaults, which are the config's own choice."""
        positions = np.flatnonzero(broken)
        if len(positions):
            self.report(rule, items, positions[~self.blank(items.field)[items.rows_of(positions)]])

    def report_rows(self, rule: Rule, name: str, broken: Mask) -> None:
        self.report(rule, Items(name, broken), broken)

    def show(self, name: str, row: int) -> str:
        given = self._column(self._written, name)
        if given.missing is not None and given.missing[row]:
            return ""
        items = Items(name, given.values)
        if given.lod is None:
            return items.show(row)
        positions = range(given.lod[row], given.lod[row + 1])[:_SHOWN_ITEMS]
        return f"[{', '.join(map(items.show, positions))}]"

    def raw(self, name: str) -> RawColumn:
        """One value a row; a list is joined as its feature would split it."""
        items = self.items(name)
        return self._joined(items) if items.lods else items.values

    def peek(self, name: str, good_rows: NDArray[np.int64]) -> RawColumn:
        """A field's raw values in a few of the rows that are kept. Text has no default filled in."""
        rows = good_rows if self._kept is None else self._kept[good_rows]
        if self.is_list(name):
            return self.given_text(name, rows)
        if name in self.plan.table_rows:
            return np.asarray(self.tables[self.plan.fields[name].type][self.plan.table_rows[name], rows])
        given = self.given(name)
        text = exact_text(select(given.values, rows))
        return text if given.missing is None else emptied(text, given.missing[rows])

    @cached_property
    def _kept(self) -> NDArray[np.int64] | None:
        return None if self.log.kept.all() else np.flatnonzero(self.log.kept)

    def raw_columns(self, names: Sequence[str]) -> RawColumns:
        """The fields' raw columns. Those that can stay in the block's tables are not copied."""
        tables = []
        if self.cells is not None and names:
            plain = [name for name in names if name in self.plan.plain_text and name not in self.typed]
            tables.append(RawTable(self.cells, {name: self.plan.columns[name] for name in plain}))
            single = [name for name in names if name in self.plan.table_rows and name not in self.lists]
            for kind, table in self.tables.items():
                rows = {n: self.plan.table_rows[n] for n in single if self.plan.fields[n].type == kind}
                tables.append(RawTable(table, rows, DTYPES[kind]))
        homes = {name: table for table in tables for name in table.columns}
        return RawColumns({name: homes.get(name) or self.raw(name) for name in names})

    def given_text(self, name: str, rows: NDArray[np.int64]) -> Text:
        """The rows' values as they came, for a rejected row."""
        given = self._column(self._written, name)
        if given.lod is None:
            text = exact_text(select(given.values, rows))
        else:
            lengths = given.lod[rows + 1] - given.lod[rows]
            lod = offsets_of(lengths)
            items = select(given.values, np.repeat(given.lod[rows], lengths) + positions_within(lod))
            text = self._joined(Items(name, items, (lod,)))
        return text if given.missing is None else emptied(text, given.missing[rows])

    def empty_counts(self) -> dict[str, int]:
        """The number of empty cells of each field, over the rows that are kept."""
        counts = dict.fromkeys(self.plan.fields, 0)
        if self.cells is not None:
            if (totals := self.cells.empties) is None or self._kept is not None:
                totals = np.empty(len(self.plan.fields), np.int64)
                count_empty(self.cells.starts, self.cells.ends, self.log.kept, totals)
            counts = dict(zip(self.plan.fields, totals.tolist(), strict=True))
        for name in {*self._nulls, *self.typed}:
            counts[name] = int(np.count_nonzero(self.blank(name) & self.log.kept))
        return counts

    def _column(self, columns: Mapping[str, Values] | Cells, name: str) -> Values:
        return (
            Values(columns.column(self.plan.columns[name])) if isinstance(columns, Cells) else columns[name]
        )

    def _joined(self, items: Items) -> Text:
        separator = as_bytes(self.plan.list_separators.get(items.field, "|"))
        return strings.join_pieces(exact_text(items.values), items.lod, separator)

    def _read_numbers(self, group: NumberGroup) -> NDArray[Any]:
        if self.cells is not None and self.typed.keys().isdisjoint(group.names):
            table, statuses = group.parse(self.cells)
        else:
            table = np.empty((len(group.names), self.rows), group.defaults.dtype)
            statuses = np.zeros(table.shape, np.uint8)
            for index, name in enumerate(group.names):
                if self.is_list(name):
                    lists, table[index] = self._list(name), 0
                    self._number_lists[name] = lists.holding(self.numbers(lists, group.dtype))
                else:
                    _read_typed(self.given(name), group.only(index), table[index], statuses[index])
        if group.type == FieldType.BOOL:
            statuses[(table < 0) | (table > 1)] = INVALID
        harmless = OK if self.plan.needs_every_number else EMPTY
        for row in np.flatnonzero(statuses.max(axis=1, initial=OK) > harmless):
            name = group.names[row]
            if (nulls := statuses[row] == NULL).any():
                self._nulls[name] = nulls
            self._report_statuses(self.plan.rules_for(name), Items(name, table[row]), statuses[row])
        return table

    def _report_statuses(self, meanings: dict[int, Rule], items: Items, statuses: NDArray[np.uint8]) -> None:
        positions = np.flatnonzero(statuses >= min(meanings))
        found = statuses[positions]
        for status in np.flatnonzero(np.bincount(found)).tolist():
            if status in meanings:
                self.report(meanings[status], items, positions[found == status])

    def _list(self, name: str) -> Items:
        """A field that came as lists. A default stands in for an empty one, split as a cell would be."""
        given, default = self.given(name), self.plan.fields[name].default
        assert given.lod is not None
        lists, empty = Items(name, given.values, (given.lod,)), self.empty(name)
        if given.missing is not None:
            lists = lists.keep(np.repeat(~given.missing, np.diff(given.lod)))
        if not default or not empty.any():
            return lists
        filling = Items(name, Text.from_strings([default])).split(self.plan.list_separators.get(name, "|"))
        counts = np.where(empty, len(filling), np.diff(lists.lod))
        filled = np.repeat(empty, counts)
        sources = np.cumsum(~filled) - 1
        sources[filled] = len(lists) + np.tile(np.arange(len(filling)), np.count_nonzero(empty))
        pool = strings.concatenate([exact_text(lists.values), filling.text()])
        return Items(name, pool.take(sources), (offsets_of(counts),))


def _cells_and_others(columns: Mapping[str, Values] | Cells) -> tuple[Cells | None, Mapping[str, Values]]:
    if isinstance(columns, MixedColumns):
        return columns.cells, columns.typed
    return (columns, {}) if isinstance(columns, Cells) else (None, columns)


def _read_typed(given: Values, field: NumberGroup, values: NDArray[Any], statuses: NDArray[np.uint8]) -> None:
    if isinstance(given.values, Text):
        values[:], statuses[:] = field.parse(Cells.of(given.values))
    elif given.values.dtype.kind == "i" and values.dtype.kind == "f":
        values[:] = given.values  # no integer is too large for a float
    else:
        values[:], statuses[:] = convert(given.values, field.dtype)
    if given.missing is not None:
        missing, bits = np.require(given.missing, None, ["C", "W"]).view(np.uint8), f"i{values.itemsize}"
        _fill_in(missing, field.defaults.view(bits)[0], values.view(bits))
        _fill_in(missing, np.uint8(EMPTY), statuses)


@kernel
def _fill_in(missing: NDArray[np.uint8], filler: Any, integers: NDArray[Any]) -> None:
    """Set the missing rows without a branch. NumPy's masks take ten times as long on scattered rows."""
    for row in range(len(missing)):
        integers[row] ^= (integers[row] ^ filler) & -np.int64(missing[row])
