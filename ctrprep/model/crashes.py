"""What to say of a child process that ran Paddle or TensorFlow, and died."""


def describe_crash(subject: str, status: int, log: bytes) -> str:
    ending = f"was ended by signal {-status}" if status < 0 else f"crashed with status {status}"
    last_words = log.decode(errors="replace").strip().splitlines()[-1:]
    return " ".join([f"{subject} {ending}.", *last_words])
