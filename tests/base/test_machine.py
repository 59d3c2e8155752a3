import os

import pytest

from mario_ppo.base import machine


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, 1.5),
        ({"cpu.max": "max 100000"}, float("inf")),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, float("inf")),
    ],
)
def test_cgroup_quotas_in_both_layouts(tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert machine.core_quota(tmp_path) == cores


def test_a_cgroups_memory_limit_counts(tmp_path):
    (tmp_path / "memory.max").write_text("1000000\n")
    assert machine.usable_memory(tmp_path) == 1_000_000


def test_cores_are_the_least_of_affinity_quota_and_cap(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)), raising=False)
    for quota, cap, expected in (64, 0, 6), (4.5, 0, 4), (64, 3, 3), (0.5, 0, 1):
        monkeypatch.setattr(machine, "core_quota", lambda quota=quota: quota)
        assert machine.usable_cores(cap) == expected


def test_workers_get_a_core_each_only_when_they_fill_the_machine(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {7, 2}, raising=False)
    assert [machine.cores_for(workers) for workers in range(4)] == [[], [], [2, 7], []]
