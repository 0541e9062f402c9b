import grpc
import pytest
import xplainer

from tests.support import program
from tests.support.captures import capture
from tests.support.profiler import EMPTY_TRACE, holding, replying


def test_captures_from_jax(profiled_address, tmp_path):
    folder = xplainer.capture(f"grpc://{profiled_address}", tmp_path, duration_ms=500, delay_ms=10)
    assert folder.parent == tmp_path / "plugins/profile"
    assert [file.name for file in folder.iterdir()] == [
        profiled_address.replace(":", "_") + ".xplane.pb"
    ]
    events = program.convert("trace_viewer", folder)["traceEvents"]
    assert any(event.get("name") == "planted_work" for event in events)
    with pytest.raises(xplainer.Error, match="exists already"):
        xplainer.capture(profiled_address, tmp_path, session_id=folder.name)


def test_success_without_a_capture_is_a_failure(tmp_path):
    with replying(b"") as address, pytest.raises(xplainer.Error, match="sent no capture"):
        xplainer.capture(address, tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_empty_trace_is_tried_again(tmp_path):
    content = (capture("jax-cpu-mlp") / "cpu-0.xplane.pb").read_bytes()[:100]
    with replying(EMPTY_TRACE, EMPTY_TRACE, b"\x42\x64" + content) as address:
        with pytest.raises(xplainer.Error, match="recorded no events"):
            xplainer.capture(address, tmp_path)
        (file,) = xplainer.capture(address, tmp_path, retries=1).iterdir()
    assert file.read_bytes() == content


@pytest.mark.parametrize(
    "setback", [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.ALREADY_EXISTS, EMPTY_TRACE, b""]
)
def test_all_hosts_record_again_together(tmp_path, setback):
    with (
        replying(holding(b"first"), holding(b"second"), holding(b"third")) as steady,
        replying(setback, setback, holding(b"third")) as late,
    ):
        folder = xplainer.capture([steady, late], tmp_path, duration_ms=1, retries=3)
    assert [file.read_bytes() for file in folder.iterdir()] == [b"third", b"third"]


def test_a_refusal_is_not_tried_again(tmp_path):
    with (
        replying(grpc.StatusCode.PERMISSION_DENIED, holding(b"events")) as address,
        pytest.raises(xplainer.Error, match="PERMISSION_DENIED"),
    ):
        xplainer.capture(address, tmp_path, retries=3)


def test_one_failing_worker_is_named(tmp_path):
    with (
        replying(b"\x42\x01x") as good,
        replying(b"\x42\x09x") as bad,
        pytest.raises(xplainer.Error, match=rf"{bad}.*damaged.*1 of 2 captures did arrive"),
    ):
        xplainer.capture([good, bad], tmp_path)


@pytest.mark.parametrize("protocol", ["file", "local"])
def test_a_log_directory_with_a_protocol(tmp_path, protocol):
    with replying(holding(b"events")) as address:
        xplainer.capture(address, f"{protocol}://{tmp_path}/logs", session_id="new")
    (file,) = (tmp_path / "logs/plugins/profile/new").iterdir()
    assert (file.name, file.read_bytes()) == (f"{address.replace(':', '_')}.xplane.pb", b"events")


def test_wrong_arguments(tmp_path):
    with replying() as address:
        for arguments in {"session_id": "../up"}, {"duration_ms": 0}, {"retries": -1}:
            with pytest.raises(ValueError, match="must be"):
                xplainer.capture(address, tmp_path, **arguments)
    with pytest.raises(ValueError, match="HOST:PORT"):
        xplainer.capture("no port", tmp_path)
