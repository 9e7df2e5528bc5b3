"""The machine's limits, and threads."""

import threading
import warnings

import pytest

from classwise.core import machine
from classwise.core.threads import run_all, use_threads


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        ("0::/jobs/7", {"jobs/memory.max": "500000000", "jobs/7/memory.max": "max", "jobs/7/cpu.max": "5000 10000"}),
        (
            "5:cpu,cpuacct:/docker/7\n4:memory:/docker/7",
            {"memory/memory.limit_in_bytes": "500000000", "cpu/cpu.cfs_quota_us": "1", "cpu/cpu.cfs_period_us": "1"},
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_the_limits_of_a_container_apply(tmp_path, monkeypatch, memberships, files):
    for name, text in (files | {"own": memberships}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_core_quotas", machine._core_quotas.__wrapped__)
    assert (machine.memory_bytes(), machine.core_count()) == (500_000_000, 1)


def test_threads_that_silence_warnings_at_once_do_not_leave_them_silenced():
    both_in, first_out = threading.Barrier(2), threading.Event()

    def silence(is_first):
        if not is_first:
            both_in.wait()
        with warnings.catch_warnings(action="ignore"):
            both_in.wait()
            if is_first:
                both_in.wait()
            else:
                first_out.wait()
        first_out.set()

    before = list(warnings.filters)
    with use_threads(2):
        run_all(silence, [True, False])
    assert warnings.filters == before
