"""How commands print JSON and errors. Standard output holds results; all else goes to standard error."""

import json
import sys
from dataclasses import asdict
from typing import Any

from ctrprep.errors import CtrprepError
from ctrprep.report.text import printable


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False, default=asdict))


def print_error(error: CtrprepError, *, as_json: bool) -> None:
    lines = f"error: {error}".split("\n")
    print("\n".join(map(printable, lines)), file=sys.stderr)
    if as_json:
        keys = ("message", "hint", "file", "line", "column")
        print_json({"error": {key: getattr(error, key) for key in keys}})
