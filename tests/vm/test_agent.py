"""The agent of the static binary, which stores and has no network."""

from support.agents import windows
from vm.captures import CHAIN, OLDEST_AND_NEWEST, RATE_HZ


@OLDEST_AND_NEWEST
def test_windows_go_on_across_a_step_of_the_clock(guest, program):
    outcome = guest.run(f"""
        until_named() {{
            until sonde report store "$@" -f folded 2>/dev/null | grep -q ';mid;hot'; do
                kill -0 $agent && sleep 0.5 || exit
            done
        }}
        spin 600000 &
        sonde agent -p $! -F {RATE_HZ} --interval 300ms --dir store &
        agent=$!
        until_named
        began=$(date +%s)
        date -s @$((began - 86400))
        until_named --until @$((began - 43200))
        kill $agent
        wait $agent
        date -s @$(($(date +%s) + 86400))
        sonde agent --listen 7071 || sonde agent --push http://127.0.0.1:1 || true""",
                        [program("spin")]).check()
    stored = windows(outcome.folder / "store")
    assert sum(window.count(CHAIN) for window in stored) > 0, stored
    assert stored[-1].time_ns < stored[0].time_ns
    assert all(0 < window.duration_ns < 600 * 10**9 for window in stored)
    for library in ("libmicrohttpd", "libcurl"):
        assert f"needs {library}, and this sonde was built without it" in outcome.stderr
