"""Python names from TensorFlow's scopes. Those are anybody's text, so only letters and digits survive."""

import builtins
import keyword
import re
from collections import Counter
from collections.abc import Iterable

_NOISE = re.compile(r"(Stateful)?PartitionedCall(_\d+)?|Func|ReadVariableOp(_\d+)?|resource|read|part_0")
_GENERIC = re.compile(r"([A-Z][A-Za-z]+|batchnorm|cond|embedding_lookup\w*?|while)(_\d+)?")
_LONGEST = 56


class Names:
    """Hands out identifiers, each once."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = {*reserved, *keyword.kwlist, *dir(builtins)}

    def new(self, text: str) -> str:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text)
        words = re.findall(r"[a-z0-9]+", spaced.lower(), re.ASCII)
        # Nested scopes repeat their words.
        words = [word for index, word in enumerate(words) if word.isdigit() or word not in words[:index]]
        while len(words) > 2 and len("_".join(words)) > _LONGEST:
            del words[(len(words) - 1) // 3]
        stem = "_".join(words)[:_LONGEST] or "value"
        return self._unused(f"x{stem}" if stem[0].isdigit() else stem)

    def same(self, text: str) -> str:
        """The text itself, where it is a plain identifier."""
        return self._unused(text) if re.fullmatch(r"[A-Za-z]\w*", text, re.ASCII) else self.new(text)

    def _unused(self, stem: str) -> str:
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name


def scopes(name: str) -> list[str]:
    return [part for part in name.split("/") if part and not _NOISE.fullmatch(part)] or ["value"]


class Shortener:
    """Shortens a node's name to its last part and the most telling scope above it.

    The scope of a library function, such as `Tensordot`, turns up under many others; a layer's under one.
    """

    def __init__(self, names: Iterable[str]) -> None:
        paths = {tuple(parts[:end]) for parts in map(scopes, names) for end in range(1, len(parts))}
        self._places = Counter(path[-1] for path in paths)

    def short(self, name: str) -> str:
        *above, last = scopes(name)
        telling = [scope for scope in above if not _GENERIC.fullmatch(scope)] or above or [""]
        return f"{min(reversed(telling), key=lambda scope: self._places[scope])}/{last}"
