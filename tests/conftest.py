import os

from tests.support import comparison, program

os.environ["XPLAINER_PROGRAM"] = str(program.PROGRAM)


def pytest_terminal_summary(terminalreporter):
    for line in comparison.report():
        terminalreporter.write_line(line)
