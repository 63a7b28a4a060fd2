"""The agent of the static binary, which stores and has no network."""

from support.agents import windows
from vm.captures import CHAIN, RATE_HZ

STEP_SECONDS = 3600


def test_windows_go_on_across_a_step_of_the_clock(guest, program):
    outcome = guest.run(f"""
        written() {{ until ls store/*ms-$1.pb.gz; do kill -0 $agent; sleep 0.1; done; }}
        step() {{ date -s @$(($(date +%s) $1 {STEP_SECONDS})); }}
        spin 600000 &
        sonde agent -p $! -F {RATE_HZ} --interval 500ms --dir store &
        agent=$!
        written 1 && step - && written 4
        kill $agent && wait $agent && step +
        sonde agent --listen 7071 || sonde agent --push http://127.0.0.1:1 || true""",
                        [program("spin")]).check()
    stored = windows(outcome.folder / "store")
    assert sum(window.count(CHAIN) for window in stored) > 0, stored
    assert stored[-1].time_ns < stored[0].time_ns
    assert all(0 < window.duration_ns < 600 * 10**9 for window in stored)
    for library in ("libmicrohttpd", "libcurl"):
        assert f"needs {library}, and this sonde was built without it" in outcome.stderr
