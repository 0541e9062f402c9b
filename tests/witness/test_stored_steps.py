"""Our steps against the results that TensorFlow wrote beside its own captures."""

import pytest

from tests.support.captures import capture, xspace_files
from tests.support.comparison import compare
from tests.support.program import run
from tests.support.raw import messages


def steps_by_number(result_bytes):
    classes = messages("input_pipeline")
    result = classes["tensorflow.profiler.InputPipelineAnalysisResult"].FromString(result_bytes)
    step_class = classes["tensorflow.profiler.PerGenericStepDetails"]
    steps = (step_class.FromString(packed.value) for packed in result.step_details)
    # The other parts differ by design: TensorFlow counts copies as compute.
    figures = "step_time_ms", "unknown_time_ms"
    return {step.step_number: {name: getattr(step, name) for name in figures} for step in steps}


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
    assert ours
    compare("steps vs TensorFlow's own", ours, steps_by_number(stored.read_bytes()))
