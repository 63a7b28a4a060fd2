"""`sonde doctor` tells the truth about hosts that differ."""

import re

from vm.captures import ANY_KERNEL


def test_doctor_names_the_unwinding_path_of_this_kernel(guest):
    report = guest.run("sonde doctor").check().stdout
    assert "FAILED" not in report, report
    assert ("every stack is copied" in report) != guest.kernel.walks_in_kernel, report


@ANY_KERNEL
def test_doctor_notices_hidden_kernel_addresses(guest):
    report = guest.run("sysctl -q kernel.kptr_restrict=2; sonde doctor").check().stdout
    assert re.search("warning.*\n?.*kptr_restrict", report), report
