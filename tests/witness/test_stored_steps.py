"""Our steps against the results that TensorFlow wrote beside its own captures."""

import pytest

from tests.support.captures import capture, xspace_files
from tests.support.comparison import Rule, compare, same
from tests.support.program import run
from tests.support.raw import messages
from tests.witness.parts import COLLECTIVES, COMPUTE, WITHIN_DEVICE
from tests.witness.step_rules import COPIES, NO_HOST
from tests.witness.steps import extents, job_steps


def steps_by_number(result_bytes):
    classes = messages("input_pipeline")
    result = classes["tensorflow.profiler.InputPipelineAnalysisResult"].FromString(result_bytes)
    step_class = classes["tensorflow.profiler.PerGenericStepDetails"]
    steps = (step_class.FromString(packed.value) for packed in result.step_details)
    return {step.step_number: figures(step) for step in steps}


def figures(step):
    """TensorFlow is no witness for the division of idle time."""
    return {
        "inside_marks_ms": step.step_time_ms - step.outside_marks_ms,
        "device_ms": step.device_compute_ms + step.device_to_device_ms + step.device_collectives_ms,
    }


def rules(files):
    by_number = {step.number: step for step in job_steps(*files).shown.values()}

    def is_unmarked_call(d):
        step = by_number[d.path[0]]
        is_marked = step.name in extents(step.file)
        return not is_marked and d.theirs < d.ours and same(d.ours, step.raw_extent_ms)

    def differs_by_copies(d):
        step = by_number[d.path[0]]
        work_ms = sum(step.bounds_ms(c).low for c in (COMPUTE, WITHIN_DEVICE, COLLECTIVES))
        return same(d.ours, work_ms) and same(d.theirs, step.work_and_copies_ms)

    return [
        Rule(NO_HOST, "*/inside_marks_ms", is_unmarked_call),
        Rule(COPIES, "*/device_ms", differs_by_copies),
    ]


@pytest.mark.parametrize(
    "name",
    [
        "tf23-gpu-maxwell-two-planes",
        "tf23-gpu-turing-steps-batch128",
        "tf23-gpu-turing-steps-batch8",
        "tf23-macos-cpu-dotted-host",
        "tf23-windows-cpu-steps",
        "tf24-gpu-t4-keras-one-batch",
    ],
)
def test_steps_equal_tensorflows(name):
    session = capture(name)
    (stored,) = session.glob("*.input_pipeline.pb")
    arguments = "input_pipeline_analyzer", *xspace_files(session), "--format=proto"
    ours = steps_by_number(run("convert", *arguments, text=False).stdout)
    theirs = steps_by_number(stored.read_bytes())
    compare("steps vs TensorFlow's own", ours, theirs, rules(xspace_files(session)))
