"""`sonde top` in tmux, sampling programs that the test starts."""

import os
import re
import shlex
import shutil
import signal

import pytest

from support import SONDE
from support.containers import Cgroups
from support.processes import run, wait_for
from support.profile import Profile

LONG_ENOUGH_MS = 600_000
# The status comes last, so `after` is whole once it is on the screen.
EPILOGUE = "status=$?; stty -g >after; echo status $status"


class Pane:
    """A shell in a tmux server of its own."""

    def __init__(self, spawn, folder):
        self.folder = folder
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket"]
        # Some shells export their size, which is then out of date in every other window.
        spawn(*self._tmux, "-D", env={"LC_ALL": "C.UTF-8", "NO_COLOR": None, "PS1": "$ ",
                                      "LINES": 30, "COLUMNS": 80})
        # A client that found the socket and no listener yet would start a server of its own.
        wait_for(lambda: not run(*self._tmux, "-N", "show-options", "-s", cwd=folder).status,
                 "tmux to start")
        self.tmux("new-session", "-d", "-x", 100, "-y", 24, "-c", folder, "dash", "-i")

    def tmux(self, *arguments):
        return run(*self._tmux, *arguments, cwd=self.folder).check().stdout

    def close(self):
        """The server may be gone before it has answered."""
        run(*self._tmux, "kill-server", cwd=self.folder)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def start(self, *options, env=""):
        """dash does not put the terminal's modes back itself, so `after` shows what top left."""
        command = shlex.join(map(str, [SONDE, "top", *options]))
        (self.folder / "start").write_text(f"echo $$ >pid; exec env {env} {command}")
        self.press(f"stty -g >before; sh start; {EPILOGUE}", "Enter")

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def expect(self, pattern, present=True):
        try:
            return wait_for(lambda: (re.search(pattern, text := self.screen(), re.M) is not None)
                            == present and text, pattern)
        except AssertionError as timeout:
            raise AssertionError(f"{timeout}\n{self.screen()}") from None

    def expect_restored(self, status):
        self.expect(f"status {status}$")
        assert (self.folder / "after").read_text() == (self.folder / "before").read_text()
        modes = self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_flag}")
        assert modes == "0 1 0\n"


@pytest.fixture
def pane(spawn, tmp_path):
    started = Pane(spawn, tmp_path)
    yield started
    started.close()


@pytest.fixture
def spin(spawn, fixture):
    return spawn(fixture("spin"), LONG_ENOUGH_MS)


@pytest.fixture
def top(pane, spin):
    pane.start("-p", spin.pid, "-F", 499)
    pane.expect(r"function.*\n +(9\d|100)\.\d% .* hot +spin$")
    return pane


@pytest.mark.root
def test_from_a_process_to_a_function_and_a_line(top, spin):
    top.press("4")
    top.expect(r"\*total +CPU +container.*\n +100\.0% ")
    top.press("2")
    top.expect(rf"100\.0% .* spin \({spin.pid}\)")
    top.press("Enter", "Enter")
    top.expect(rf"> spin \({spin.pid}\) > hot\n(.*\n)+"
               r".*lines\n.*spin\.c:2[45]\n(.*\n)*.*Callers\n.* mid ")
    top.press("/", "^mid", "Enter", "Enter")
    top.expect(r"Callers\n.* outer .*\n *Callees\n.* hot ")
    top.press("Left", "Left", "Left", "Left")
    top.expect("1 Functions.*2 Processes")

    top.press("1", "/", "^(hot|outer|main)$", "Enter", "s")
    top.expect(r"\*total.*\n.*\n.*\n.*\n\n")
    top.press("s")
    top.expect(r"\*function.*\n.* hot .*\n.* main .*\n.* outer ")
    top.press("Escape")
    top.expect("__libc_start")
    top.press("?")
    top.expect("callers and callees")
    top.press("x", "q")
    top.expect_restored(0)


@pytest.mark.root
def test_a_key_goes_through_the_sample_types_of_several_events(pane, spawn, fixture):
    caller = spawn(fixture("events/counts"), "syscalls", 10**12)
    pane.start("-p", caller.pid, "-e", "cpu", "-e", "syscalls")
    pane.expect(r"\dm?s syscall a second(.*\n)+.* rate +function.*\n +100\.0% .* getppid")
    pane.press("e", "e")
    pane.expect(r"\d+% CPU, \d+ samples(.*\n)+.* CPU +function")
    pane.press("e")
    pane.expect(r"\d calls a second")


@pytest.mark.root
def test_pause_holds_the_samples_that_are_saved(top, tmp_path):
    top.press("p")
    shown = int(re.search(r"(\d+) samples", top.expect("PAUSED"))[1])
    top.press("o", "absent/a.html", "Enter")
    top.expect("No such file")
    top.press("o", "a.pb.gz", "Enter")
    top.expect("Wrote a.pb.gz")
    saved = Profile.load(tmp_path / "a.pb.gz")
    assert saved.total == shown and saved.share(["hot", "mid", "outer", "main"]) > 0.9
    top.press("p")
    top.expect(f"PAUSED| {shown} samples", present=False)
    top.press("w", "w")
    top.expect("in the last 1 s")


@pytest.mark.root
def test_any_size_a_suspension_and_the_end_of_the_target(top, spin):
    for columns, lines in (1, 1), (20, 3), (200, 60), (50, 10):
        top.tmux("resize-window", "-x", columns, "-y", lines)
        top.press("Down", "?", "x", "End", "Home", "/", "Enter")
    top.expect(r" hot\n(.*\n){5}\? help.*\.\.\.\n\Z")
    top.press("C-z")
    top.expect("Stopped")
    assert top.tmux("display", "-p", "#{alternate_on}") == "0\n"
    top.press(f"fg; {EPILOGUE}", "Enter")
    top.expect("1 Functions")
    spin.end()
    assert " hot" in top.expect("ENDED")
    top.press("C-c")
    top.expect_restored(0)


@pytest.mark.root
def test_a_cgroup_is_sampled_on_after_the_process_beside_it_has_ended(started, pane, spin, spawn,
                                                                      fixture):
    cgroups = started.enter_context(Cgroups())
    later = cgroups.command("", fixture("spin", output="later"), LONG_ENOUGH_MS)
    pane.start("-p", spin.pid, "--cgroup", cgroups.top)
    pane.expect("1 Functions")
    spin.end()
    pane.press("2")
    spawn(*later)
    assert "ENDED" not in pane.expect(r"ENDED| later \(")


@pytest.mark.root
@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 0), (signal.SIGUSR1, 138)])
def test_signal_leaves_the_terminal_as_it_was(pane, spin, number, status):
    pane.start("-p", spin.pid)
    pane.expect("1 Functions")
    os.kill(pane.pid, number)
    pane.expect_restored(status)


@pytest.mark.root
def test_hostile_name_stays_text_and_colour_can_be_refused(pane, spawn, fixture, tmp_path):
    program = shutil.copy(fixture("spin"), tmp_path / "\x1b[2J\n語%s")
    pane.start("-p", spawn(program, LONG_ENOUGH_MS).pid, env="NO_COLOR=1")
    pane.expect("1 Functions")
    pane.press("2")
    pane.expect(re.escape(r"\x1b[2J\x0a語%s ("))
    assert not re.search(r"\x1b\[(\d+;)*3[1-6]", pane.screen("-e"))


@pytest.mark.root
def test_unknown_terminal_is_explained(pane, spin):
    pane.start("-p", spin.pid, env="TERM=dumb")
    pane.expect("Set TERM")
    pane.expect_restored(1)


def test_top_needs_a_terminal_and_takes_no_command(sonde):
    assert "sonde record" in sonde("top").check(1).stderr
    assert "-p" in sonde("top", "make").check(2).stderr
