"""Only a new boot lifts a lockdown, so this file is named to come last."""

from vm.captures import RECORD


def test_lockdown_for_confidentiality_is_named(guest):
    try:
        outcome = guest.run(f"""
            echo confidentiality >/sys/kernel/security/lockdown
            {RECORD} -- true""").check(1)
    finally:
        guest.stop()
    assert "lockdown" in outcome.stderr, outcome
