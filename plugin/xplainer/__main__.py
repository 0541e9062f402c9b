"""The `xplainer` command."""

import os
import signal
import sys

from xplainer.program import is_address, program_path


def main() -> None:
    if any(is_address(a.split("=", 1)[-1] if a.startswith("--") else a) for a in sys.argv[1:]):
        from xplainer.remote import command

        sys.exit(command.main(sys.argv[1:]))
    program = program_path()
    # Python ignores this signal, and the program would inherit that: `| head` must end it quietly.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execv(program, ["xplainer", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"xplainer: cannot start {program}: {error.strerror}")


if __name__ == "__main__":
    main()
