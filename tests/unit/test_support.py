"""The harness's own checks can fail."""

import gzip
import os
import shutil
import sys

import pytest
from google.protobuf.message import DecodeError

from support import REPOSITORY, wire
from support.processes import has_ended, run, wait_for
from support.profile import Profile
from support.sampling import assert_share


def example():
    """750 samples in `leaf`, inlined into `main`, and 250 in `main` alone."""
    return wire.ProfileMessage(
        string_table=["", "samples", "count", "leaf", "main", "/bin/a", "pid"],
        sample_type=[{"type": 1, "unit": 2}], period_type={"type": 1, "unit": 2},
        period=1, time_nanos=1, duration_nanos=1,
        mapping=[{"id": 1, "memory_start": 16, "memory_limit": 32, "filename": 5}],
        function=[{"id": 1, "name": 3}, {"id": 2, "name": 4}],
        location=[
            {"id": 1, "mapping_id": 1, "address": 16,
             "line": [{"function_id": 1}, {"function_id": 2}]},
            {"id": 2, "mapping_id": 1, "address": 17, "line": [{"function_id": 2}]}],
        sample=[{"location_id": [1], "value": [750], "label": [{"key": 6, "num": 7}]},
                {"location_id": [2], "value": [250]}])


def test_shares_follow_chains_from_the_leaf():
    profile = Profile(gzip.compress(example().SerializeToString()))
    assert profile.share(["leaf", "main"]) == 0.75
    assert profile.share(["main", "leaf"]) == 0
    assert profile.share("main") == 1
    assert profile.by("pid") == {7: 750, None: 250}
    assert_share(profile, "leaf", 0.72)
    with pytest.raises(AssertionError, match="75.0%"):
        assert_share(profile, "leaf", 0.66)


@pytest.mark.parametrize("fault, damage", {
    "dangling mapping": lambda m: setattr(m.location[0], "mapping_id", 2),
    "dangling location": lambda m: m.sample[0].location_id.append(3),
    "dangling function": lambda m: m.location[0].line.add(),
    "dangling string": lambda m: m.comment.append(7),
    "unused string": lambda m: m.string_table.append("idle"),
    "not 1..N": lambda m: m.function.reverse(),
    "no duration": lambda m: m.ClearField("duration_nanos"),
    "label 'pid'": lambda m: m.sample[0].label[0].ClearField("num"),
    "outside /bin/a": lambda m: setattr(m.location[0], "address", 32),
    "does not have": lambda m: m.MergeFromString(b"\xf8\x01\x01"),
}.items(), ids=lambda value: value if isinstance(value, str) else "")
def test_decoder_refuses(fault, damage):
    message = example()
    damage(message)
    with pytest.raises(wire.InvalidProfile, match=fault):
        wire.decode(gzip.compress(message.SerializeToString()))


def test_decoder_refuses_invalid_utf8():
    with pytest.raises((DecodeError, UnicodeDecodeError)):
        wire.decode(gzip.compress(example().SerializeToString().replace(b"leaf", b"le\xff\xfe")))


def test_a_program_that_hangs_is_killed_with_its_children(spawn):
    shell = spawn("sh", "-c", "sleep 600 & echo $!; wait")
    shell.wait_for_output("\n")
    [child] = shell.children()
    assert child == int(shell.stdout) and not has_ended(child)
    with pytest.raises(AssertionError, match="killed after"):
        shell.wait(timeout=0.05)
    wait_for(lambda: has_ended(child), "the child to die")


@pytest.mark.parametrize("ci, status, last_line", [(None, 0, "1 passed, 0 failed"),
                                                   ("true", 1, "1 passed, 1 failed")])
def test_a_skip_is_loud_and_fails_in_ci(tmp_path, ci, status, last_line):
    for name in ("conftest.py", "pytest.ini"):
        shutil.copy(REPOSITORY / "tests" / name, tmp_path)
    os.symlink(REPOSITORY / "tests" / "support", tmp_path / "support")
    (tmp_path / "test_two.py").write_text(
        "import pytest\ndef test_a(): pass\ndef test_b(): pytest.skip('no way')\n"
        "@pytest.mark.may_skip\ndef test_c(): pytest.skip('no history')\n")
    result = run(sys.executable, "-m", "pytest", cwd=tmp_path, env={"CI": ci}).check(status)
    assert result.stdout.splitlines()[-1] == last_line
    assert "no way" in result.stdout
    assert ci or "2 tests were SKIPPED" in result.stdout
