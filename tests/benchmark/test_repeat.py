from tests.benchmark.repeat import repeat
from tests.support.captures import OWN
from tests.support.program import convert, rows


def test_each_copy_adds_the_same_steps_under_new_numbers(tmp_path):
    source = OWN / "tf211-slow-map/cpu-0.xplane.pb"
    once = rows(convert("overview_page", source)[1])
    thrice = rows(convert("overview_page", repeat(source, 3, tmp_path / "long.xplane.pb"))[1])
    assert [step["infeedTimeMs"] for step in thrice] == [step["infeedTimeMs"] for step in once] * 3
    assert len({step["stepnum"] for step in thrice}) == 3 * len(once)
