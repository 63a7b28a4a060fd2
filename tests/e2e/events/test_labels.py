"""The labels that programs give their own work, and the name of their service."""

import platform

import pytest

from support.sampling import tolerance

DESCRIPTORS = "-mtls-dialect=" + ("gnu2" if platform.machine() == "x86_64" else "desc")
# The flags of the library that has the variable, and whether it is loaded late.
LIBRARIES = {
    "descriptor": (DESCRIPTORS, False),
    "descriptor, loaded late": (DESCRIPTORS, True),
    "by module, loaded late": ("", True),
    "by offset": ("-ftls-model=initial-exec", False),
}


def assert_split(profile, key):
    truth = {name: int(used) for name, used in map(str.split, profile.stdout.splitlines())}
    seen = profile.by(key)
    seen.pop(None)
    assert set(seen) == set(truth), profile
    count = sum(seen.values())
    for name, used in truth.items():
        share = used / sum(truth.values())
        assert abs(seen[name] / count - share) < tolerance(share, count), (seen, truth)
    assert count * profile.period > 0.8 * sum(truth.values()), profile


@pytest.mark.parametrize("flags", [["-ldflags=-s -w"], ["-buildmode=pie"]], ids=["stripped", "pie"])
def test_a_go_programs_labels_split_its_time(record, fixture, flags):
    profile = record(fixture("events/tenants", flags=flags))
    assert_split(profile, "tenant")
    assert profile.by("route")["/cart"] == profile.total - profile.by("tenant")[None]
    odd = profile.matching("main.misbehave")[0].labels
    assert odd["pid"] != 1 and odd["go_pid"] == "1" and odd["odd"] == "\ufffd\n", odd
    assert odd["long"] == "x" * 79 + "..." and "more_labels" not in odd
    many = profile.matching("main.overdo")[0].labels
    assert many["more_labels"] == "true" and sum(key.startswith("key") for key in many) <= 12


def test_report_shows_one_request_of_a_program_that_has_the_variable(record, fixture, sonde):
    profile = record(fixture("events/traces", extra="-DOWN_VARIABLE"),
                     env={"PUBLISH": 1, "OTEL_SERVICE_NAME": "overruled"})
    assert_split(profile, "trace_id")
    assert set(profile.by("span_id")) == {None, "a100000000000002", "b100000000000002"}
    assert set(profile.by("service")) == {"checkout"}
    trace = "bb" + "0" * 29 + "1"
    folded = sonde("report", profile.path, "--label", f"trace_id={trace}", "-f", "folded").check()
    assert sum(int(line.split()[-1]) for line in folded.stdout.splitlines()) == \
        profile.by("trace_id")[trace]


@pytest.mark.parametrize("access", LIBRARIES)
def test_the_trace_is_found_however_a_library_reaches_the_variable(record, fixture, access):
    flags, is_late = LIBRARIES[access]
    library = fixture("events/traces", extra=f"-DLIBRARY -shared -fPIC {flags}", output="libctx.so")
    command = ([fixture("events/traces"), library] if is_late
               else [fixture("events/traces", extra=f"-Wl,--no-as-needed {library}")])
    profile = record(*command, env={"OTEL_SERVICE_NAME": "cart"})
    assert_split(profile, "trace_id")
    assert set(profile.by("service")) == {"cart"}
