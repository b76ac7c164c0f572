"""What every command shares: one-line errors and the exit status."""

import argparse
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from bench.errors import InputError

DONE, CRASHED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


class Parser(argparse.ArgumentParser):
    """An argument parser whose complaints are one line, like all others."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def run(main: Callable[[list[str]], int | None]) -> NoReturn:
    """Call `main(arguments)` and exit with what it returns, 2 on bad input, or 130 if interrupted."""
    # A batch system's stop is a Ctrl-C. SIGINT is here as scripts start background jobs with it ignored.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:]))
    except (InputError, OSError) as error:
        print("error:", " ".join(str(error).splitlines()), file=sys.stderr)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(INTERRUPTED)
