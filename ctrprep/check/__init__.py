"""The pre-check: what the rows, files and history say about a day."""
