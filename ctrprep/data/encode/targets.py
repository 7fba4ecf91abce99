"""Labels and the sample weight."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.config.schema import Label, LabelKind
from ctrprep.data.batch import Column
from ctrprep.data.encode import rules
from ctrprep.data.encode.fields import Fields
from ctrprep.data.encode.items import Items, padded


def encode_label(label: Label, fields: Fields) -> Column:
    name = label.name
    items = fields.items(name, numeric=True)
    blank = fields.blank(name)
    has_default = fields.plan.fields[name].default is not None
    fields.report_rows(rules.DEFAULT_LABEL if has_default else rules.MISSING_LABEL, name, blank)
    if label.dim > 1 and not items.lods:
        items = items.split(label.separator)
    values = fields.numbers(items, fields.plan.batch_dtype(name))
    _check_values(label, fields, items, values)
    if not items.lods:
        return Column(values[:, None])
    wrong_width = np.diff(items.lod) != label.dim
    fields.report_rows(rules.label_width(label.dim), name, wrong_width & (has_default | ~blank))
    return Column(padded(values, items.lod, label.dim))


def _check_values(label: Label, fields: Fields, items: Items, values: NDArray[Any]) -> None:
    if label.kind == LabelKind.BINARY:
        fields.report(rules.bad_label("0 or 1"), items, (values != 0) & (values != 1))
    elif label.kind == LabelKind.CLASS:
        allowed = f"a class from 0 to {label.classes - 1}" if label.classes else "a class number, 0 or more"
        impossible = (values < 0) | (values >= (label.classes or np.inf)) | (values != np.trunc(values))
        fields.report(rules.bad_label(allowed), items, impossible)


def encode_weight(name: str, fields: Fields) -> Column:
    items = fields.single(name)
    weights = fields.numbers(items, np.float32)
    fields.report(rules.NEGATIVE_WEIGHT, items, weights < 0)
    fields.report(rules.EMPTY_WEIGHT, items, fields.blank(name))
    return Column(weights[:, None])
