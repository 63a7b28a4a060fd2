"""Three samples, as `perf script` prints them with various options."""

PARSE = [(0xffffffff81000010, "vfs_read", "[kernel.kallsyms]"),
         (0x1234, "Reader::parse(int, char*)", "/opt/my app (1)/web"),
         (0x1100, "main", "/opt/my app (1)/web")]
SAMPLES = [(100.25, PARSE), (100.5, PARSE), (101.75, PARSE[1:])]
HEADING = "web worker 2  4257 {time:12.6f}:     250000 cpu-clock:ppp: "
FRAME = "\t{0:16x} {1}+0x1c ({2})\n"


def printed(heading=HEADING, frame=FRAME, after=""):
    return "".join(heading.format(time=time) + "\n" + "".join(frame.format(*at) for at in stack)
                   + after + "\n" for time, stack in SAMPLES)


def without_stacks(after=""):
    return "".join("    " + HEADING.format(time=time) + " " + FRAME.format(*stack[0]).strip("\t\n")
                   + after + "\n" for time, stack in SAMPLES)


SPELLINGS = {
    "plain": printed(),
    "--header": "# ========\n# cmdline : /usr/bin/perf record -g 1\n#\n" + printed(),
    "-a": printed(HEADING.replace("4257", "4257 [001]")),
    "--ns": printed(HEADING.replace("12.6f", "15.9f")),
    "-F +pid": printed(HEADING.replace("4257", "4250/4257 ")),
    "-F +misc": printed(HEADING.replace("4257", "4257 [001] K    ")),
    "-F +tod": printed(HEADING.replace("4257", "4257 2026-01-31 09:30:05.250000")),
    "-F +dsoff": printed(frame=FRAME.replace("{2}", "{2}+0x1234")),
    "-F +iregs": printed(after=" ABI:2    AX:0x1    BX:0x2 "),
    "-F +insn": printed(after=" insn: 48 39 c8"),
    "-F -symoff": printed(frame=FRAME.replace("+0x1c", "")),
    "-F -dso": printed(frame=FRAME.replace(" ({2})", "")),
    "-F -period": printed(HEADING.replace("    250000 ", "")),
    "-F -time": printed(HEADING.replace("{time:12.6f}: ", "")),
    "-F comm,tid,ip,sym,dso": printed("web worker 2  4257 "),
    "a tracepoint": printed("web worker 2  4257 [001] {time:12.6f}: sched:sched_switch: "
                            "prev_comm=web prev_pid=4257 ==> next_comm=a 1.5: next_prio=120"),
    "--show-task-events": "perf-exec     0     0.000000: PERF_RECORD_COMM: perf-exec:7/7\n"
                          + printed() + "PERF_RECORD_FINISHED_ROUND\n",
    "Windows": "\ufeff" + printed().replace("\n", "\r\n"),
    "pasted": printed().replace("\t", "        ").replace(" \n", "\n").rstrip(),
}

TWO_EVENTS = """\
             web     7     5.000000:       1000       cycles:u:              1100 f+0x1 (/bin/web)
             web     7     5.001000:         30 instructions:u:              1200 g+0x1 (/bin/web)
             web     7     5.002000:       3000       cycles:u:              1200 g+0x1 (/bin/web)
"""

WITH_SOURCE = """\
web     7     5.000000:     250000 cpu-clock:
\t            1234 lex+0x4
  lex.c:12 (inlined)
\t            1234 parse+0x4 (/bin/web)
  parse.c:4
\t            7000 [unknown] (/lib/libz.so)
  libz.so[7000]

"""
