"""The table of formats: what names each in a config, what reads it, and all that callers ask about it."""

from dataclasses import dataclass
from functools import partial

from ctrprep.errors import ConfigError, suggest


@dataclass(frozen=True)
class Traits:
    reader: str  # `module:name` of a `(schema, options) -> Format`, imported when a file is first read
    input_types: str = ""  # its names in an EasyRec config; a service's stands for the files that it exports
    position: str = "row"  # what a finding's `line` counts
    splittable: bool = False  # a range may start anywhere in a file, unless that is compressed text
    is_ours: bool = False  # EasyRec has no such input type
    title: str = ""
    signature: bytes = b""  # a pattern that recognises a file's first bytes
    named_columns: bool = True  # found by name, not by position
    typed: bool = False  # a column's own type counts, whatever its field declares
    lists: bool = False  # any cell may hold a list
    delimited: bool = False  # cells between `separator`, perhaps under a header
    outer_columns: bool = False  # columns between `rtp_separator`, one of which holds the features
    quoted: bool = False  # a cell may stand in quotes; `Layout.has_quotes` knows the services that differ
    takes_defaults: bool = True
    fixed_columns: tuple[str, ...] = ()  # the only ones that there are
    grouping: str = ""  # `module:name` of a function that joins the files that hold parts of the same rows
    slot_syntax: str = ""  # of Paddle's formats, which a slot schema names
    label_leads: bool = False  # it opens the line, and is no slot
    prefixes: tuple[str, ...] = ()  # that a line may have

    @property
    def is_text(self) -> bool:
        return self.position == "line"


_lines = partial(Traits, position="line", splittable=True)
_csv = partial(_lines, "ctrprep.formats.csv:reader", named_columns=False, delimited=True)
_rtp = partial(_lines, "ctrprep.formats.rtp:reader")
_records = partial(Traits, "ctrprep.formats.tfrecord.rows:TfRecordFormat", position="record")
_slots = partial(_lines, "ctrprep.formats.slots:reader", prefixes=("ins_id",))
_CSV = "CSVInput CSVInputV2 OdpsInput OdpsInputV2 OdpsInputV3 HiveInput KafkaInput DummyInput"
_RTP = "RTPInput OdpsRTPInput OdpsRTPInputV2 HiveRTPInput"
_PARQUET = "ParquetInputV2 ParquetInput ParquetInputV3 HiveParquetInput"
_CRITEO = ("label", *(f"f{n}" for n in range(1, 14)), *(f"c{n}" for n in range(1, 27)))
_typed = partial(Traits, splittable=True, typed=True, lists=True)
_ours = partial(_typed, is_ours=True)
_criteo = partial(Traits, splittable=True, grouping="ctrprep.formats.criteo_files:pair_files")

FORMATS = {
    "csv": _csv(_CSV, quoted=True),
    "csv_unquoted": _csv("CSVInputEx DataHubInput", takes_defaults=False),
    "rtp": _rtp(_RTP, named_columns=False, outer_columns=True),
    "rtp_pairs": _rtp("RTPInputV2"),
    "tfrecord": _records("TFRecordInput", title="TFRecord", signature=rb".{3}\0{5}.{4}[\x0a\x12]"),
    "batch_tfrecord": _records("BatchTFRecordInput", lists=True),
    "parquet": _typed(
        "ctrprep.formats.parquet:Parquet", _PARQUET, title="Parquet", signature=b"PAR1[\0-\x1f]"
    ),
    "orc": _ours(
        "ctrprep.formats.orc:Orc",
        "OrcInput",
        title="ORC",
        signature=rb"ORC(..\0|\n.[\n\x12]|\x08\x03)",
        splittable=False,
    ),
    "avro": _ours(
        "ctrprep.formats.avro:Avro",
        "AvroInput",
        title="Avro",
        signature=rb"Obj\x01.{1,3}(avro\.|[a-z]{3})",
        splittable=False,
    ),
    "json_lines": _ours("ctrprep.formats.json_lines:reader", "JsonLinesInput", position="line"),
    "libsvm": _ours("ctrprep.formats.libsvm:libsvm", "LibsvmInput", position="line", named_columns=False),
    "libffm": _ours("ctrprep.formats.libsvm:libffm", "LibffmInput", position="line"),
    "hive_text": _lines("ctrprep.formats.hive_text:HiveText", named_columns=False, lists=True),
    "criteo_binary": _criteo("ctrprep.formats.criteo:CriteoFormat", "CriteoInput", fixed_columns=_CRITEO),
    "svm": _slots(slot_syntax="NAME_LAST", label_leads=True),
    "ctr_csv": _slots(slot_syntax="FIELDS", label_leads=True, named_columns=False, prefixes=()),
    "slot_feasign": _slots(slot_syntax="NAME_FIRST"),
    "feasign_slot": _slots(slot_syntax="NAME_LAST"),
    "multislot": _slots(slot_syntax="COUNTED", named_columns=False, prefixes=("ins_id", "content", "logkey")),
}


def traits_of(name: str) -> Traits:
    if name not in FORMATS:
        raise ConfigError(f"There is no format {name!r}.", hint=suggest(name, FORMATS))
    return FORMATS[name]


def formats_by_input_type() -> dict[str, str]:
    return {input_type: name for name, traits in FORMATS.items() for input_type in traits.input_types.split()}
