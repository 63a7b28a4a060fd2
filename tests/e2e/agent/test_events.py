"""An agent that samples several events, in each of its outputs."""

from collections import Counter

from support.agents import spool_up, windows
from support.made_up import PERIOD, MadeUp
from support.receiver import Receiver

GROW = """
import time
while True:
    block = b"x" * (40 << 20)
    print("grown", flush=True)
    time.sleep(0.2)
"""


def totals(profiles):
    found = Counter()
    for profile in profiles:
        for sample in profile.samples:
            found.update(dict(zip((name for name, _ in profile.sample_types), sample.values)))
    return +found


def test_every_output_has_all_sample_types(agent, work, cgroups, spawn, receiver, started, store,
                                           sonde):
    pyroscope = started.enter_context(Receiver()).listen()
    running = agent("-e", "cpu", "-e", "memory", "--dir", store, "--push", pyroscope.url,
                    "--otlp", receiver.listen().url)
    processes = [work(), spawn(*cgroups.command("/work", "/usr/bin/python3", "-c", GROW))]
    processes[1].wait_for_output("grown")
    replies = [running.ask("/debug/pprof/profile?seconds=1" + more) for more in ("", "&event=cpu")]
    whole, cpu = (totals([reply().profile]) for reply in replies)
    assert set(whole) >= {"samples", "cpu", "touched_space"} and set(cpu) == {"samples", "cpu"}
    assert b"touched_space" in running.get("/").body
    for process in processes:
        process.end()
    running.wait_until_sent(store, "push", "otlp")
    running.stop()
    stored = totals(windows(store))
    assert totals(series.profile for series in pyroscope.taken) == stored
    assert {(series.labels["__name__"], *dict(series.profile.sample_types))
            for series in pyroscope.taken} == {("process_cpu", "samples", "cpu"),
                                               ("memory", "touched_space", "inuse_space")}
    assert sum((Counter({point.type: point.value}) for point in receiver.points),
               Counter()) == stored
    for name in ("samples", "touched_space"):
        folded = sonde("report", store, "--sample-type", name, "-f", "folded").check().stdout
        assert sum(int(line.split()[-1]) for line in folded.splitlines()) == stored[name]


def test_pyroscope_gets_each_event_as_its_own_kind_of_profile(agent, receiver, tmp_path):
    time = "nanoseconds"
    window = (MadeUp([("switches", "count"), ("blocked", time), ("samples", "count"), ("cpu", time),
                      ("alloc_space", "bytes"), ("faults", "count"), ("wall", time)])
              .add("run", 0, 0, 2, 2 * PERIOD, 0, 0, 2 * PERIOD)
              .add("wait", 1, 5 * PERIOD, 5, 0, 0, 0, 5 * PERIOD)
              .add("grow", 0, 0, 0, 0, 4096, 0, 0).add("touch", 0, 0, 0, 0, 0, 9, 0))
    agent("--push", receiver.listen().url,
          *spool_up(tmp_path / "spool", window)).wait_for_metric("push_windows_total:sent")
    assert {series.labels["__name__"]: (
        series.profile.period_type[0], series.profile.period, series.labels.get("__delta__"),
        totals([series.profile])) for series in receiver.taken} == {
        "process_cpu": ("cpu", PERIOD, None, {"samples": 2, "cpu": 2 * PERIOD}),
        "wall": ("wall", PERIOD, None, {"samples": 7, "wall": 7 * PERIOD}),
        "off_cpu": ("blocked", PERIOD, None, {"switches": 1, "blocked": 5 * PERIOD}),
        "memory": ("space", 1, "false", {"alloc_space": 4096}),
        "faults": ("faults", 1, None, {"faults": 9})}
