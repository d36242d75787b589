import math

import pytest

from specrun import cgroups


@pytest.mark.parametrize(
    ("groups", "files", "limits"),
    [
        ("0::/", {"memory.max": "1000", "cpu.max": "150000 100000"}, (1000, 1.5)),
        ("0::/", {"memory.max": "max", "cpu.max": "max 100000"}, (math.inf, math.inf)),
        (
            "0::/pod/job",
            {"pod/memory.max": "1000", "pod/job/memory.max": "2000", "pod/cpu.max": "2 1"},
            (1000, 2),
        ),
        (
            "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a",
            {
                "memory/memory.limit_in_bytes": "500",
                "cpu/cpu.cfs_quota_us": "30",
                "cpu/cpu.cfs_period_us": "10",
            },
            (500, 3),
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "10"}, (math.inf, math.inf)),
    ],
)
def test_the_tightest_limit_of_any_enclosing_group_applies(write, tmp_path, groups, files, limits):
    write("proc/self/cgroup", groups)
    for name, text in files.items():
        write(f"sys/fs/cgroup/{name}", f"{text}\n")
    assert (cgroups.memory_limit(tmp_path), cgroups.cpu_limit(tmp_path)) == limits
