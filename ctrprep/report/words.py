"""Small phrases that every view uses. It imports nothing heavy, so that commands start quickly."""

from ctrprep.findings import Example


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def show_place(example: Example) -> str:
    return ":".join(str(part) for part in (example.file, example.line) if part is not None)


def label_title(name: str) -> str:
    """A bare number would read as part of the figure beside it."""
    return f"slot {name}" if name.isdigit() else name
