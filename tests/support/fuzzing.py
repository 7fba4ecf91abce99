"""Seeded damage to files. Set CTRPREP_FUZZ_ROUNDS for a longer run."""

import os

ROUNDS = int(os.environ.get("CTRPREP_FUZZ_ROUNDS", "20"))
SPLICES = [
    b"",
    b"\0",
    b"\n",
    b'"',
    b"\x0a\x00",
    b"\x12\x00",
    b"\x80",
    b"\xff" * 9 + b"\x01",
    b"\xff\xff\xff\xff\x07",
]


def mutated(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 5])):
        start = chance.randrange(len(content) + 1)
        if chance.random() < 0.6:
            content[start : start + 1] = chance.choice([chance.randbytes(1), bytes([chance.randrange(32)])])
        else:
            content[start : start + chance.choice([0, 1, 4, 400])] = chance.choice(SPLICES)
    return bytes(content)
