"""The `xplainer` command."""

import os
import signal
import sys

from xplainer.program import program_path


def main() -> None:
    program = program_path()
    # Python ignores this signal, and the program would inherit that: `| head` must end it quietly.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execv(program, ["xplainer", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"xplainer: cannot start {program}: {error.strerror}")


if __name__ == "__main__":
    main()
