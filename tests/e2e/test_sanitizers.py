"""A fault in any process of the sanitized sonde is seen."""

import os
import signal
from pathlib import Path

import pytest

from support.processes import proc_text, wait_for

pytestmark = pytest.mark.sanitized


@pytest.mark.parametrize("victim", ["parent", "worker"])
def test_fault_is_reported(spawn, start_record, fixture, sanitizer_reports, victim):
    recording = start_record(options=["-p", spawn(fixture("spin"), 60000).pid])
    worker = wait_for(recording.children, "a worker")[0]
    wait_for(lambda: "Seccomp:\t2" in proc_text(worker, "status"), "the sandbox")
    pid = worker if victim == "worker" else recording.pid
    os.kill(pid, signal.SIGSEGV)
    reports = Path(sanitizer_reports.name)
    wait_for(lambda: f"=={pid}==ABORTING" in reports.read_text(), "the whole report", 30)
    assert f"=={pid}==ERROR: AddressSanitizer: SEGV" in reports.read_text()
    recording.end()
    sanitizer_reports.truncate(0)
