"""Parses lines of text in memory, and shows the resulting blocks as plain Python."""

from itertools import pairwise

import numpy as np

from ctrprep.columns.block import LineBuffer, ReadOptions
from ctrprep.columns.text import PADDING
from ctrprep.config.schema import Feature, FeatureType, Field, FieldType, Label, Layout, Schema
from ctrprep.scan.loop import format_of

LABEL = Field("y", FieldType.INT32)


def schema_of(fields, *features, layout=Layout("csv"), labels=(Label("y"),), **settings):  # noqa: B008
    """The label `y` comes first. A field that is given by its name alone is a STRING."""
    fields = [Field(field) if isinstance(field, str) else field for field in fields]
    first = [] if any(field.name == "y" for field in fields) else [LABEL]
    return Schema(layout, tuple(labels), (*first, *fields), features, **settings)


def feature(kind, *inputs, name="f", **settings):
    return Feature(name, FeatureType[kind], inputs or ("a",), **settings)


def chunk_of(content, header=None):
    """The padding looks like data, which a parser must not take for any."""
    content = content.encode() if isinstance(content, str) else content
    padding = (b'1,"|\n\r' * PADDING)[:PADDING]
    return LineBuffer(np.frombuffer(bytearray(content + padding), np.uint8), len(content), header)


def parser_of(schema, **options):
    return format_of(schema, ReadOptions(**options)).parser


def parse(schema, content, header=None, **options):
    return parser_of(schema, **options)(chunk_of(content, header))


def parse_cells(schema, *cells, **options):
    """One row for each, after a label of 0."""
    return parse(schema, "".join(f"0,{cell}\n" for cell in cells), **options)


def rows_of(column, part="values"):
    rows = getattr(column, part).tolist()
    for lod in (column.inner_lod, column.lod):
        if lod is not None:
            assert (lod[0], lod[-1]) == (0, len(rows))
            rows = [rows[start:end] for start, end in pairwise(lod.tolist())]
    return rows


def faults_of(block):
    """Lines by code and column."""
    found = {}
    for fault in block.faults:
        found.setdefault((fault.rule.code, fault.column), []).extend(fault.lines.tolist())
    return {key: sorted(set(lines)) for key, lines in found.items()}


def contents_of(block):
    """Each good row, as its values and weights in every column."""
    columns = block.batch.columns.values()
    parts = [rows_of(column) for column in columns]
    parts += [rows_of(column, "weights") for column in columns if column.weights is not None]
    assert {len(rows) for rows in parts} == {len(block.batch)}
    return list(zip(*parts, strict=True))
