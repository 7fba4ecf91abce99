"""Paddle's slot formats: svm, ctr_csv, slot_feasign, feasign_slot and multislot."""

from ctrprep.columns.block import ReadOptions
from ctrprep.config.schema import Schema
from ctrprep.formats.reading.lines import LineFormat
from ctrprep.formats.slots.blocks import SlotParser, raw_names
from ctrprep.formats.slots.plan import grammar_of, parts_of


def reader(schema: Schema, options: ReadOptions) -> LineFormat:
    parts = parts_of(schema)
    return LineFormat(SlotParser(parts, grammar_of(schema.layout.format, parts), options))


def raw_column_names(schema: Schema) -> list[str]:
    """What `ReadOptions.raw_columns` may name."""
    return raw_names(parts_of(schema))
