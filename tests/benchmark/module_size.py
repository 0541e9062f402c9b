"""Times the HLO tools on modules of 20,000 and 200,000 instructions.

Run it as python -m tests.benchmark.module_size. Cost is linear if the ratios are about 10.
"""

import tempfile
from pathlib import Path

from tests.benchmark.contenders import command
from tests.hlo.programs import Program, gpu_capture

INSTRUCTIONS_PER_FUSION = 3
QUESTIONS = [["op_profile"], ["hlo_stats"], ["graph_viewer", "--param=type=long_txt"]]


def capture_of(instructions, folder):
    names = [f"fusion.{i}" for i in range(instructions // INSTRUCTIONS_PER_FUSION)]
    program = Program().fusions({name: ("tanh", f"jit(f)/{name}/tanh") for name in names})
    return gpu_capture(folder / str(instructions), {1: program}, names)


def main():
    print("|Tool|20,000|200,000|Ratio|\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        captures = [capture_of(size, Path(folder)) for size in (20_000, 200_000)]
        for tool, *flags in QUESTIONS:
            small, large = (
                min(command("convert", tool, path, *flags).seconds for _ in range(3))
                for path in captures
            )
            print(f"|`{tool}`|{small * 1e3:.0f} ms|{large * 1e3:.0f} ms|{large / small:.1f}|")


if __name__ == "__main__":
    main()
