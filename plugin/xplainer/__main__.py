"""The `xplainer` command."""

import os
import sys

from xplainer.program import program_path


def main() -> None:
    program = program_path()
    try:
        os.execv(program, ["xplainer", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"xplainer: cannot start {program}: {error.strerror}")


if __name__ == "__main__":
    main()
