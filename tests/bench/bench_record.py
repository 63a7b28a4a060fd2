"""`sonde record` on four workloads, beside perf. docs/performance.md explains each figure."""

import sys

from bench import workloads
from bench.figures import Figures, percent
from bench.profilers import RATE_HZ, workbench

PERF_COPIES = {"8 KB": 8192, "64 KB": 65528}


def show_total(figures, sonde, perf):
    seconds = sonde.profile.nanoseconds / 1e9
    error = seconds / sonde.target_seconds - 1
    figures.judge("total against charged CPU time", f"{error:+.2%}", abs(error) <= 0.03,
                  "within 3%", f"{seconds:.2f} s against {sonde.target_seconds:.2f} s")
    perf_seconds = (perf.stacks.total + perf.stacks.stackless) / RATE_HZ
    figures.show("  with perf, 8 KB", f"{perf_seconds / perf.target_seconds - 1:+.2%}")


def show_second_half(figures, sonde, frame_pointers):
    half = sonde.profile.stats["second_half"]
    figures.share_at_least("second half: walked in the kernel",
                           half["walked_in_kernel"] / half["samples"], 0.95,
                           f"of {half['samples']}")
    walk_ns = half["bpf_ns_per_sample"]
    fp_ns = frame_pointers.profile.stats["second_half"]["bpf_ns_per_sample"]
    figures.judge("second half: BPF time against fp", f"{walk_ns / fp_ns:.2f}x",
                  walk_ns <= 3.5 * fp_ns, "at most 3.5x",
                  f"{walk_ns / 1000:.1f} us against {fp_ns / 1000:.1f} us a sample")


def show_cost(figures, sonde, perfs):
    stats = sonde.profile.stats
    seconds = sonde.cost_seconds
    bpf_seconds = seconds - sonde.own_seconds
    for copy, perf in perfs.items():
        figures.judge(f"CPU against perf, {copy}", f"{seconds / perf.own_seconds:.2f}x",
                      seconds < perf.own_seconds, "under 1x",
                      f"{sonde.own_seconds:.2f} s + {bpf_seconds:.2f} s in BPF against "
                      f"{perf.own_seconds:.2f} s")
    figures.show("peak memory", f"{stats['peak_rss_bytes'] / 2**20:.0f} MiB",
                 f"and {stats['bpf_map_bytes'] / 2**20:.0f} MiB of BPF maps")


def measure(bench, figures, workload, least_whole, is_steady=True):
    figures.heading(workload.name)
    sonde = bench.sonde(workload)
    figures.share_at_least("stacks that reach the root", sonde.stacks.share, least_whole,
                           str(sonde.stacks))
    perfs = {copy: bench.perf(workload, size) for copy, size in PERF_COPIES.items()}
    for copy, perf in perfs.items():
        figures.show(f"  with perf, {copy}", percent(perf.stacks.share), str(perf.stacks))
    frame_pointers = bench.sonde(workload, "--unwind", "fp")
    figures.show("  with --unwind fp", percent(frame_pointers.stacks.share))
    show_total(figures, sonde, perfs["8 KB"])
    if is_steady:
        show_second_half(figures, sonde, frame_pointers)
    show_cost(figures, sonde, perfs)


def main():
    figures = Figures()
    with workbench() as bench:
        measure(bench, figures, workloads.compiler(), 0.995)
        measure(bench, figures, workloads.python(seconds=8), 0.999)
        measure(bench, figures, workloads.redis(requests=100000), 0.999)
        measure(bench, figures, workloads.short_processes(bench.programs), 0.98, is_steady=False)
    return figures.finish()


if __name__ == "__main__":
    sys.exit(main())
