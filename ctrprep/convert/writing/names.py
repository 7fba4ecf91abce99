"""Python names from TensorFlow's scopes. Names in a graph are anybody's text; only letters and digits survive."""

import builtins
import keyword
import re
from collections import Counter
from collections.abc import Iterable

_NOISE = re.compile(r"(Stateful)?PartitionedCall(_\d+)?|Func|ReadVariableOp(_\d+)?|resource|read|part_0")
_LONGEST = 64


class Names:
    """Hands out identifiers, each once."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = {*reserved, *keyword.kwlist, *dir(builtins)}

    def new(self, text: str) -> str:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text)
        words = re.findall(r"[a-z0-9]+", spaced.lower(), re.ASCII)
        # Nested scopes repeat their words.
        words = [word for index, word in enumerate(words) if word.isdigit() or word not in words[:index]]
        stem = "_".join(words)[-_LONGEST:].lstrip("_") or "value"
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
    """Shortens a node's name to its last part, and the scope above it that the fewest other nodes share."""

    def __init__(self, names: Iterable[str]) -> None:
        self._counts = Counter(scope for name in names for scope in set(scopes(name)[:-1]))

    def scope(self, name: str) -> str:
        *above, _ = scopes(name)
        # Numbered copies of an op's own scope, such as `Tensordot_1`, are rare but say nothing.
        telling = [
            scope for scope in above if not re.fullmatch(r"[A-Z][a-z]+(_\d+)?|batchnorm|cond|while", scope)
        ]
        return min(telling or above or [""], key=lambda scope: self._counts[scope])

    def short(self, name: str) -> str:
        return f"{self.scope(name)}/{scopes(name)[-1]}"
