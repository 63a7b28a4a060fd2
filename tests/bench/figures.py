"""Prints each figure beside its target."""

import math


def percent(share):
    """Rounded down, so that no share looks better than it is."""
    return f"{math.floor(share * 10000 + 1e-6) / 100:.2f}%"


class Figures:
    def __init__(self):
        self._verdicts = []

    def heading(self, text):
        print(f"\n{text}", flush=True)

    def show(self, what, value, detail="", target="", verdict=""):
        print(f"  {what:<40}{value:>9}  {target:<16}{verdict:<8}{detail}".rstrip(), flush=True)

    def judge(self, what, value, met, target, detail=""):
        self._verdicts.append(met)
        self.show(what, value, detail, target, "met" if met else "MISSED")

    def share_at_least(self, what, share, least, detail=""):
        self.judge(what, percent(share), share >= least, f"at least {least:.1%}", detail)

    def finish(self):
        """The exit status."""
        print(f"\n{sum(self._verdicts)} of {len(self._verdicts)} targets met")
        return 0 if all(self._verdicts) else 1
