"""The process behind the `ctrprep` command."""

import gc


def run() -> None:
    # Imports make many objects and no garbage. Collecting among them, and once more at exit, would take
    # a quarter of a short command's time.
    gc.set_threshold(200_000)
    try:
        from ctrprep.cli.main import main

        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
