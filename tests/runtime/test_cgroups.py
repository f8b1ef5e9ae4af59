"""Limits in a made-up cgroup tree, on a machine of 16 cores."""

import os
import sys

import proclimits
import pytest

from diffbayes.runtime import threads
from diffbayes.runtime.memory import machine_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")

USAGE = {
    "memory.current": 0,
    "memory.usage_in_bytes": 0,
    "memory.stat": "inactive_file 0\ntotal_inactive_file 0",
}
FREE = {
    "v1": {"memory.limit_in_bytes": 2**63 - 4096, "cpu.cfs_quota_us": -1, "cpu.cfs_period_us": 100000},
    "v2": {"memory.max": "max", "cpu.max": "max 100000", "cgroup.controllers": "cpu memory"},
}
LIMITED = {
    "v1": {"memory.limit_in_bytes": 2**28, "cpu.cfs_quota_us": 250000},
    "v2": {"memory.max": 2**28, "cpu.max": "250000 100000"},
}


@pytest.fixture(autouse=True)
def _forget_limits():
    clears = (proclimits.clear_cache, machine_memory.cache_clear, threads._quota_cores.cache_clear)
    for clear in clears:
        clear()
    yield
    for clear in clears:
        clear()


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("limited", [None, "", "pod", "pod/job"])
def test_a_limit_on_any_level_holds(tmp_path, monkeypatch, version, limited):
    for level in ("", "pod", "pod/job"):
        (folder := tmp_path / "tree" / level).mkdir()
        for name, value in (USAGE | FREE[version] | (LIMITED[version] if level == limited else {})).items():
            (folder / name).write_text(f"{value}\n")
    group, mount = (
        ("4:cpu,memory", "cgroup none rw,cpu,memory") if version == "v1" else ("0:", "cgroup2 none rw")
    )
    for name, text in {
        "_PROC_SELF_CGROUP": f"{group}:/pod/job\n",
        "_PROC_SELF_MOUNTINFO": f"36 27 0:32 / {tmp_path / 'tree'} rw - {mount}\n",
        "_SYS_CPU_ONLINE": "0-15\n",
    }.items():
        (tmp_path / name).write_text(text)
        monkeypatch.setattr(f"proclimits._cgroup.{name}", tmp_path / name)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    expected = (
        (os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), 16) if limited is None else (2**28, 3)
    )
    assert (machine_memory(), threads.thread_count()) == expected
