"""Writing and reading `.otlp` files."""

import gzip

import pytest

from support import otlp
from support.made_up import KERNEL, PERIOD, START_MS, At, MadeUp, stall
from support.profile import Profile

TRACE, SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


@pytest.fixture
def convert(sonde, tmp_path):
    """convert(made_up) checks that its samples come back from OTLP, and gives their Points."""
    def run(made_up):
        original = made_up.save(tmp_path / "in.pb.gz")
        sonde("report", original, "-o", tmp_path / "x.otlp").check()
        sonde("report", tmp_path / "x.otlp", "-o", tmp_path / "back.pb.gz").check()
        before, after = (sorted(repr((each.names, sorted(each.labels.items()), each.values))
                                for each in Profile.load(path).samples)
                         for path in (original, tmp_path / "back.pb.gz"))
        assert before == after
        return otlp.decode((tmp_path / "x.otlp").read_bytes())

    return run


def test_labels_get_the_names_of_the_semantic_conventions(convert):
    point = convert(MadeUp().add(
        "main", 1, comm="nginx", pid=7, thread="io", tid=8, cgroup="/kubepods/x", host="n1",
        container_id="ab" * 32, container="web", image="registry:5000/shop:2", pod="web-0",
        namespace="prod", service="checkout", unit="kubelet", tenant="acme", trace_id=TRACE,
        span_id=SPAN))[0]
    assert point.resource == {
        "service.name": "checkout", "host.name": "n1", "process.executable.name": "nginx",
        "process.pid": 7, "process.linux.cgroup": "/kubepods/x", "container.id": "ab" * 32,
        "container.name": "web", "container.image.name": "registry:5000/shop",
        "container.image.tags": ["2"], "k8s.pod.name": "web-0", "k8s.namespace.name": "prod",
        "k8s.container.name": "web"}
    assert point.attributes == {"thread.name": "io", "thread.id": 8, "unit": "kubelet",
                                "tenant": "acme"}
    assert point.link == (TRACE, SPAN) and point.type == "cpu"


def test_a_sample_with_no_service_gets_the_name_that_pyroscope_would(convert):
    points = convert(MadeUp()
                     .add("a", 1, container="web", namespace="prod", image="registry:5000/shop")
                     .add("b", 2, cgroup="/system.slice/db@15.service", comm="postgres")
                     .add("c", 3, comm="loose", image="shop@sha256:12").add("[lost]", 4))
    assert otlp.totals(points, lambda point: point.resource["service.name"]) == {
        "prod/web": 1, "db": 2, "loose": 3, "other": 4}
    assert not any("container.image.tags" in point.resource for point in points)


def test_labels_of_a_program_cannot_pose_as_links_or_conventions(convert):
    points = convert(MadeUp()
                     .add("a", 1, trace_id=TRACE).add("b", 1, trace_id="0" * 32, span_id=SPAN)
                     .add("c", 1, trace_id=TRACE.upper(), span_id=SPAN)
                     .add("d", 1, trace_id=TRACE + "0", span_id=SPAN)
                     .add("e", 1, thread="io", pid="text", **{
                         "thread.name": "fake", "service.name": "fake", "sonde.label.0.x": "y"}))
    assert {point.link for point in points} == {("", "")}
    assert points[0].attributes == {"trace_id": TRACE}
    assert points[-1].attributes["thread.name"] == "io"
    assert "service.name" not in points[-1].attributes


def test_each_event_has_only_its_own_samples_and_period(convert):
    profile = MadeUp([("samples", "count"), ("cpu", "nanoseconds"), ("major", "count"),
                      ("faults", "count")])
    profile.message.period_type.CopyFrom(profile.message.sample_type[1])
    points = convert(profile.add("main spin", 2, 2 * PERIOD, 0, 0).add("main touch", 0, 0, 0, 9))
    assert [(point.type, point.stack[0], point.value, point.period) for point in points] == [
        ("faults", "touch", 9, ("faults", 1)), ("cpu", "spin", 2 * PERIOD, ("cpu", PERIOD)),
        ("samples", "spin", 2, ("cpu", PERIOD))]


def test_only_ticks_of_the_cpu_have_its_period_when_events_share_their_count(convert):
    profile = MadeUp([("samples", "count"), ("cpu", "nanoseconds"), ("wall", "nanoseconds")])
    points = convert(profile.add("run", 2, 2 * PERIOD, 2 * PERIOD).add("wait", 5, 0, 5 * PERIOD))
    assert [(point.stack[0], point.value, point.period) for point in points
            if point.type == "samples"] == [("run", 2, ("cpu", PERIOD)),
                                            ("wait", 5, ("samples", 1))]


def test_frames_have_their_type_and_build_id_and_a_marker_has_neither(convert):
    profile = MadeUp().add(["[truncated]", "main", At("f", module="[python]"),
                            At("sys_read", module=KERNEL)], 1)
    profile.message.location[0].mapping_id = 0
    profile.message.mapping[0].build_id = profile.string("abcd")
    frames = convert(profile)[0].frames
    assert [each.get("profile.frame.type") for each in frames] == [
        "kernel", "cpython", "native", None]
    assert frames[2]["process.executable.build_id.gnu"] == "abcd" and not frames[3]


def test_samples_keep_their_times(convert, sonde, tmp_path):
    points = convert(stall())
    assert [(point.time, point.value) for point in points
            if point.type == "cpu" and point.stack[0] == "collect"] == [
        ((START_MS + ms) * 10**6, PERIOD) for ms in range(31400, 31600, 10)]
    for options in (["--timeline"], ["--since", "+31.4s", "--until", "+31.5s"]):
        before, after = (sonde("report", tmp_path / name, *options).check().stdout.replace(name, "")
                         for name in ("in.pb.gz", "x.otlp"))
        assert before == after and "collect" in after


def test_a_request_of_another_profiler_is_read(sonde, tmp_path):
    path = tmp_path / "request"
    request = otlp.foreign_request()
    # The Collector writes the last field of each message first.
    resource = b"\x1a\x03url" + request.resources.pop().SerializeToString()
    length = bytes([len(resource) & 0x7f | 0x80, len(resource) >> 7])
    path.write_bytes(gzip.compress(request.SerializeToString() + b"\n" + length + resource))

    def folded(*options):
        return sonde("report", path, "-f", "folded", "-o", "-", *options).check().stdout

    assert folded() == "main 1\nmain;work 3\n" == folded(
        "--label", "service=shop", "--label", "container=web", "--label", "args=a,2")
    assert folded("--label", "ratio=0.5", "--until", "+0.5s") == "main;work 2\n"
    assert folded("--since", "+1.5s") == "main 1\n" == folded("--label", "ratio=0.25")


def test_a_damaged_request_is_refused_with_the_cause(sonde):
    def changed(**fields):
        request = otlp.foreign_request()
        sample = request.resources[0].scopes[0].profiles[0].samples[0]
        sample.MergeFrom(type(sample)(**fields))
        return request.SerializeToString()

    for data, cause in [
            (changed()[:-3], "cut short"), (changed(stack_in_stacks=9), "entry 9 of its stacks"),
            (changed(link_in_links=-1), "entry -1 of its links"),
            (changed(values=[1]), "1 values for 3 times"), (changed(times=[2**64 - 1]), "year"),
            (changed(own_in_attributes=[1] * 300), "limit of 256"),
            (otlp.Request(resources=otlp.foreign_request().resources).SerializeToString(),
             "no dictionary")]:
        assert cause in sonde("report", "-", input=data).check(1).stderr
