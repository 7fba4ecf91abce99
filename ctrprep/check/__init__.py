"""The pre-check: what the rows, files and history say about a day."""

DEFAULT_BAD_ROW_RATE = 0.0001
