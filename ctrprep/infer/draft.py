"""A schema file's text, and how users' names are written into such files."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Draft:
    suffix: str
    text: str
    summary: str  # the format, in words
    columns: list[tuple[str, str, str]]  # each one's name, what it became, and why


def yaml_text(text: str) -> str:
    if re.fullmatch(r"[A-Za-z_][\w./-]*", text, re.ASCII) and text.lower() != "null":
        return text
    return '"' + "".join(map(_yaml_character, text)) + '"'


def _yaml_character(character: str) -> str:
    if character in '"\\':
        return f"\\{character}"
    return character if character.isprintable() else f"\\U{ord(character):08x}"


def config_text(text: str) -> str:
    return '"' + "".join(map(_config_character, text)) + '"'


def _config_character(character: str) -> str:
    if character in '"\\\t':
        return {"\t": "\\t"}.get(character, f"\\{character}")
    if character.isprintable():
        return character
    return "".join(f"\\{byte:03o}" for byte in character.encode("utf-8", "surrogateescape"))
