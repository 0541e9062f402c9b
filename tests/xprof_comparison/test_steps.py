import pytest

from tests.support.captures import xspace_files, xspace_sessions
from tests.support.comparison import compare
from tests.xprof_comparison.op_defects import OpDefects
from tests.xprof_comparison.step_defects import op_rules, step_rules
from tests.xprof_comparison.step_views import VIEWS, both_answers


@pytest.mark.parametrize("session", xspace_sessions())
def test_step_views(session):
    files = xspace_files(session)
    defects = OpDefects(files)
    for tool in VIEWS:
        ours, theirs = both_answers(tool, files)
        rules = op_rules(defects, ours) + step_rules(files, ours, theirs)
        compare(f"{tool} vs XProf", ours, theirs, rules)
