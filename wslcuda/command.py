"""Where the command starts."""

import gc


def main() -> None:
    # Imports make much that lives to the end. Searching that for garbage costs a tenth of `pick`.
    gc.set_threshold(100_000)
    from wslcuda import cli

    try:
        cli.main()
    finally:
        gc.freeze()
