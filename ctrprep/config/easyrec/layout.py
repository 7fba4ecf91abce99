"""How a config's rows lie in its files, and the fields of a row."""

from decimal import Decimal

from ctrprep.config.easyrec.message import Message
from ctrprep.config.easyrec.notes import DUPLICATE_NAME, INVALID_SETTING, Notes
from ctrprep.config.schema import MAX_COLUMNS, Field, FieldType, FileFormat, Layout

_FILE_FORMATS = {
    "CSVInput": FileFormat.CSV,
    "CSVInputV2": FileFormat.CSV,
    "CSVInputEx": FileFormat.CSV_UNQUOTED,
    "RTPInput": FileFormat.RTP,
    "RTPInputV2": FileFormat.RTP_PAIRS,
    "TFRecordInput": FileFormat.TFRECORD,
    "BatchTFRecordInput": FileFormat.BATCH_TFRECORD,
    "ParquetInput": FileFormat.PARQUET,
    "ParquetInputV2": FileFormat.PARQUET,
    "ParquetInputV3": FileFormat.PARQUET,
    "CriteoInput": FileFormat.CRITEO_BINARY,
}
# Any other service exports CSV.
_EXPORT_FORMATS = {
    "OdpsRTPInput": FileFormat.RTP,
    "OdpsRTPInputV2": FileFormat.RTP,
    "HiveRTPInput": FileFormat.RTP,
    "HiveParquetInput": FileFormat.PARQUET,
}
_POSITIONAL = (FileFormat.CSV, FileFormat.CSV_UNQUOTED, FileFormat.RTP)
_CRITEO_FIELDS = {"label", *(f"f{n}" for n in range(1, 14)), *(f"c{n}" for n in range(1, 27))}


def file_format(data: Message) -> FileFormat:
    input_type = data.get("input_type", "CSVInput")
    return _FILE_FORMATS.get(input_type) or _EXPORT_FORMATS.get(input_type, FileFormat.CSV)


def build_layout(data: Message, labels: list[str], notes: Notes) -> Layout:
    """`labels` are in the schema's order, which `rtp_columns` follows."""
    form = file_format(data)
    is_csv = form in (FileFormat.CSV, FileFormat.CSV_UNQUOTED)
    is_rtp = form == FileFormat.RTP
    return Layout(
        format=form,
        input_type=data.get("input_type", "CSVInput"),
        separator=_separator(data, "separator", ",", notes) if is_csv or is_rtp else ",",
        with_header=is_csv and data.get("with_header", False),
        rtp_separator=_separator(data, "rtp_separator", ";", notes) if is_rtp else ";",
        rtp_columns=_rtp_columns(data, labels, notes) if is_rtp else (),
    )


def _separator(data: Message, key: str, default: str, notes: Notes) -> str:
    separator: str = data.get(key, default)
    if len(separator.encode("utf-8", "surrogateescape")) == 1 and separator not in "\r\n":
        return separator
    if data.get("input_type", "CSVInput") in _FILE_FORMATS:  # a service's reader may never look at it
        message = f"`{key}` must be one byte, and no line end, but is {separator[:20]!r}."
        notes.add(INVALID_SETTING, data.place(key), message, r'Write a tab as "\t" and byte 2 as "\002".')
    return default


def _rtp_columns(data: Message, labels: list[str], notes: Notes) -> tuple[int, ...]:
    declared = data.all("label_fields")
    columns = list(range(len(declared) + 1))  # a service's export holds just the selected columns
    if data.get("input_type") == "RTPInput":
        words = [word.strip() for word in data.get("selected_cols", "").split(",")]
        chosen = [int(word) for word in words if word.isdecimal() and len(word) < 9]
        if len(chosen) == len(words) >= len(columns) and max(chosen) < MAX_COLUMNS:
            columns = chosen
        else:
            message = "RTPInput needs `selected_cols`: the column of each label, then that of the features."
            hint = 'Columns count from 0, as in "0,3".'
            notes.add(INVALID_SETTING, data.place("selected_cols"), message, hint)
    return (*(columns[declared.index(label)] for label in labels), columns[-1])


def build_fields(messages: list[Message], data: Message, notes: Notes) -> dict[str, Field]:
    fields: dict[str, Field] = {}
    for position, message in enumerate(messages, 1):
        name = message.get("input_name", "")
        if not name:
            notes.add(INVALID_SETTING, message.place(), "An input field has no `input_name`.")
        elif file_format(data) == FileFormat.CRITEO_BINARY:
            notes.require_name(name, _CRITEO_FIELDS, message.place(), "`input_name`", "a CriteoInput column")
        if name in fields:
            text = f"The input field {name!r} is listed twice; features read the first."
            notes.add(DUPLICATE_NAME, message.place(), text, "Rename one.", name)
            if data.get("with_header") or file_format(data) not in _POSITIONAL:
                continue
            name = f"{name}#{position}"
        field_type = FieldType(message.get("input_type", FieldType.STRING))
        default = message.get("default_val") or None
        if default is not None and not _fits(default, field_type):
            text = f"The `default_val` {default[:40]!r} of {name!r} is not of its type, {field_type}."
            notes.add(INVALID_SETTING, message.place("default_val"), text, column=name)
        fields[name] = Field(name, field_type, default, message.get("input_shape") or 1)
    return fields


def _fits(default: str, field_type: FieldType) -> bool:
    if field_type in (FieldType.STRING, FieldType.BOOL):
        return True
    try:
        number = float(default)
    except ValueError:
        return False
    bits = {FieldType.INT32: 31, FieldType.INT64: 63}.get(field_type)
    return bits is None or (number.is_integer() and -(2**bits) <= Decimal(default) < 2**bits)
