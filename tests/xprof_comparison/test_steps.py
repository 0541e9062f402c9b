import pytest

from tests.support.captures import xspace_files, xspace_sessions
from tests.support.comparison import compare
from tests.xprof_comparison.step_defects import op_rules, step_rules
from tests.xprof_comparison.step_views import VIEWS, both_answers


@pytest.mark.parametrize("session", xspace_sessions())
def test_step_views(session):
    files = xspace_files(session)
    from_ops = op_rules(files)
    for tool in VIEWS:
        ours, theirs = both_answers(tool, files)
        compare(f"{tool} vs XProf", ours, theirs, from_ops + step_rules(files, ours, theirs))
