"""What the benchmarks of language runtimes measure alike."""

import os
import statistics
import time
from collections import Counter

from bench import footprint
from support import roots
from support.recording import Recording

MIB = 1 << 20
TIMEOUT = 900
MOST_POINTS = 2
AGENT_SECONDS = int(os.environ.get("AGENT_SECONDS", 1200))


def capture(bench, *command, options=()):
    with Recording(*command, folder=bench.folder, cwd=bench.folder, options=options) as recording:
        return recording.finish(timeout=TIMEOUT)


def judge_whole(figures, what, profile, module, least_whole):
    stacks = roots.tally(profile)
    frames = Counter()
    for sample in profile.samples:
        for frame in sample.frames:
            if frame.module == module:
                frames[not frame.name.startswith(module)] += sample.count
    figures.share_at_least(f"{what}: whole", stacks.share, least_whole, str(stacks))
    figures.share_at_least(f"{what}: its frames named", frames[True] / frames.total(), 0.99,
                           f"of {frames.total()}")


def shares_of(stacks):
    """Self and total shares by function, among the samples that have a runtime's frames."""
    own, total = Counter(), Counter()
    for names, count in stacks:
        own.update(dict.fromkeys(names[:1], count))
        total.update(dict.fromkeys(names, count))
    return [Counter({name: count / own.total() for name, count in counts.items()})
            for counts in (own, total)]


def judge_against_peer(figures, what, our_stacks, peer_stacks):
    """Both list (functions, count), with the innermost function first."""
    samples = sum(count for functions, count in our_stacks if functions)
    for kind, seen, theirs in zip(("self", "total"), shares_of(our_stacks), shares_of(peer_stacks)):
        gap, name = max((100 * abs(seen[name] - share), name)
                        for name, share in theirs.most_common(20))
        figures.judge(f"{what}: {kind}", f"{gap:.1f}", gap <= MOST_POINTS, f"{MOST_POINTS} points",
                      f"{samples} samples; {name} has {seen[name]:.1%} against {theirs[name]:.1%}")


def judge_bpf_time(figures, what, capture_with, most=2.5):
    walked, by_fp = (capture_with(options).stats["second_half"]["bpf_ns_per_sample"]
                     for options in ([], ["--unwind", "fp"]))
    figures.judge(what, f"{walked / by_fp:.2f}x", walked <= most * by_fp, f"at most {most}x",
                  f"{walked / 1000:.1f} against {by_fp / 1000:.1f} us")


def watch_memory(agents):
    """What each holds in MiB, every ten seconds."""
    readings = []
    for _ in range(AGENT_SECONDS // 10):
        time.sleep(10)
        readings.append([footprint.held_bytes(each.pid) / MIB for each in agents])
    return readings


def judge_flat(figures, held):
    quarter = len(held) // 4
    quarters = [statistics.median(held[at * quarter:][:quarter]) for at in range(4)]
    figures.judge("last quarter less third", f"{quarters[3] - quarters[2]:+.1f} MiB",
                  quarters[3] - quarters[2] <= 1, "at most 1 MiB",
                  "medians " + ", ".join(f"{each:.1f}" for each in quarters))
