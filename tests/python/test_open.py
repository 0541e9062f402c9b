"""Which captures `xplainer.open` takes, and what it does about damaged ones."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import xplainer

from tests.mindspore import jobs
from tests.support.server import add_run


@pytest.mark.parametrize("prefix", ["", "local://"])
def test_a_profile_keeps_its_session(tmp_path, monkeypatch, caplog, prefix):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    logs = tmp_path / "logs"
    add_run(logs, "2026_01_01_00_00_00", "jax-cpu-mlp")
    first = xplainer.open(f"{prefix}{logs}")
    add_run(logs, "2026_01_02_00_00_00", "tf219-eager")
    second = xplainer.open(f"{prefix}{logs}")
    assert [each.explain()["steps"]["count"] for each in (first, second)] == [5, 4]
    assert caplog.text.count("using session") == 2


def test_a_job_folder_keeps_all_its_devices(tmp_path):
    jobs.write(tmp_path / "job", jobs.ascend_files(0) | jobs.ascend_files(1))
    (tmp_path / "job/data").mkdir()
    for file in tmp_path.glob("job/*.slice_0"):
        file.rename(tmp_path / "job/data" / file.name)
    assert len(xplainer.open(tmp_path).explain()["hosts"]) == 2


@pytest.mark.parametrize("on_workers", [False, True])
@pytest.mark.parametrize(("kept_bytes", "cause"), [(0, "is empty"), (20_000, "cut off")])
def test_strict_makes_a_loss_an_error(tmp_path, on_workers, kept_bytes, cause):
    run = add_run(tmp_path, "run", "tf211-two-hosts")
    damaged = run / "cpu-1.xplane.pb"
    damaged.write_bytes(damaged.read_bytes()[:kept_bytes])
    with ThreadPoolExecutor() as pool:
        executor = pool if on_workers else None
        assert cause in str(xplainer.open(run, executor=executor).explain()["notes"])
        with pytest.raises(xplainer.Error, match=f"cpu-1.*{cause}"):
            xplainer.open(run, executor=executor, strict=True).explain()
        with pytest.raises(xplainer.Error, match=f"cpu-1.*{cause}"):
            xplainer.diff(run, run, executor=executor, strict=True)
