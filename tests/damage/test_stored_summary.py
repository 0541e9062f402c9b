"""Summaries that parse, but hold figures that no capture gives."""

import pytest

from tests.support.captures import OWN
from tests.support.program import run
from tests.support.raw import messages

MOST = 2**63 - 1


def step_that_never_ends(step, delays):
    step.start_ps = MOST


def parts_that_overflow(step, delays):
    step.part_ps[0] = step.part_ps[1] = MOST


def negative_part_of_a_core(step, delays):
    step.cores.add(part_ps=[-1])


def detail_beyond_its_part(step, delays):
    step.detail_ps[:] = [step.part_ps[0] + 1]


def uncounted_step_that_never_ends(step, delays):
    delays.uncounted_steps.add(duration_ps=MOST)


def window_that_never_ends(step, delays):
    delays.steps[0].duration_ps = MOST


def unknown_part(step, delays):
    delays.delays.add(part=1000)


def collective_before_all_time(step, delays):
    delays.collectives.add().series.add(end_ps=[-MOST], duration_ps=[1], exposed_ps=[0])


@pytest.mark.parametrize(
    "damage",
    [
        step_that_never_ends,
        parts_that_overflow,
        negative_part_of_a_core,
        detail_beyond_its_part,
        uncounted_step_that_never_ends,
        window_that_never_ends,
        unknown_part,
        collective_before_all_time,
    ],
)
def test_impossible_figures_are_refused(damage, tmp_path):
    path = tmp_path / "host.summary.pb"
    run("summarize", OWN / "jax-cpu-mlp", "-o", path)
    run("explain", path)
    summary = messages("summary")["xplainer.Summary"].FromString(path.read_bytes())
    delays = summary.hosts[0].delays
    damage(delays.steps[0], delays)
    path.write_bytes(summary.SerializeToString())
    assert f"{path}: damaged" in run("explain", path, status=1).stderr
