"""A pytest plugin: skips are loud, in CI they fail unless the test is marked `may_skip`, and the
last line is `N passed, N failed`."""

import os

import pytest


def _fail_if_skipped(report):
    is_excused = hasattr(report, "wasxfail") or "may_skip" in getattr(report, "keywords", ())
    if report.skipped and os.environ.get("CI") and not is_excused:
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[-1]}\nIn CI, a skipped test is a failure."


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    _fail_if_skipped((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    _fail_if_skipped((yield).get_result())


def pytest_unconfigure(config):
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if not terminal or not terminal.stats:
        return

    def tests(*outcomes):
        return {report.nodeid for outcome in outcomes for report in terminal.stats.get(outcome, [])}

    failed, skipped = tests("failed", "error"), tests("skipped")
    if skipped:
        hint = " Most need root: run `sudo make test`." if os.geteuid() else ""
        terminal.write_line(f"WARNING: {len(skipped)} tests were SKIPPED.{hint}", yellow=True,
                            bold=True)
    terminal.write_line(f"{len(tests('passed') - failed)} passed, {len(failed)} failed")
