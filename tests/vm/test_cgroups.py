"""Targets and labels on a host with cgroup v2 alone."""

import pytest

from vm.captures import CHAIN, RECORD, assert_whole, capture

ID = "5e1f" * 16
CONTAINER = f"/system.slice/docker-{ID}.scope"


@pytest.mark.parametrize("target", [
    pytest.param(f"--cgroup {CONTAINER}", marks=pytest.mark.only_on("5.10-amd64")),
    pytest.param(f"--cgroup /sys/fs/cgroup{CONTAINER}", marks=pytest.mark.only_on("6.12-amd64")),
    f"--container {ID[:12]}",
], ids=["path", "folder", "container"])
def test_container_is_profiled_with_its_descendants_and_nothing_else(guest, program, target):
    profile = capture(guest, f"""
        cp /bin/spin /tmp/neighbour
        in_cgroup /system.slice/other.service /tmp/neighbour 600000 &
        in_cgroup {CONTAINER}/app spin 600000 &
        until pidof spin && pidof neighbour; do sleep 0.1; done
        {RECORD} {target} -- spin $ms""", program("spin"))
    assert_whole(guest, profile)
    assert profile.share(CHAIN) > 0.9, profile
    assert set(profile.by("comm")) == {"spin"}
    assert set(profile.by("cgroup")) == {f"{CONTAINER}/app"}
    assert set(profile.by("container_id")) == {ID}
