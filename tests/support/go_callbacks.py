"""The right stacks for tests/fixtures/stacks/callbacks.go."""

from support.cuts import is_cut_copy, is_over_budget

TO_C = ["runtime.cgocallback", "crosscall2", "c_inner", "c_outer"]
TO_GO = ["runtime.asmcgocall", "runtime.cgocall"]
MAIN = ["main.main", "runtime.main", "runtime.goexit"]
# By the function that spins. Glue that differs between Go's versions is left out.
STACKS = {
    "main.inCallback": [*TO_C, *TO_GO, *MAIN],
    "main.inNestedCallback": [*TO_C, *TO_GO, "main.callsCAgain", *TO_C, *TO_GO, *MAIN],
    "main.inThreadOfC": [*TO_C, "c_thread"],
    "main.onMovedStack": [*TO_C, *TO_GO, "main.onNewGoroutine", "runtime.goexit"],
}
KNOWN = {name for stack in STACKS.values() for name in stack}
IN_C = {"c_inner", "c_outer", "c_thread"}


def assert_callbacks(profile, has_c_names=True, whole=True):
    """Each stack is right, or cut and marked. With `whole`, each callback has some uncut ones."""
    for leaf, stack in STACKS.items():
        expected = [name for name in stack if has_c_names or name not in IN_C]
        samples = [sample for sample in profile.matching(leaf) if sample.user_names[0] == leaf]
        assert sum(sample.count for sample in samples
                   if not (whole and sample.truncated)) >= 5, (leaf, profile)
        for sample in samples:
            names = [name for name in sample.user_names if name in KNOWN]
            assert names == (expected[:len(names)] if sample.truncated else expected), sample
            assert not sample.truncated or is_cut_copy(sample) or is_over_budget(sample), sample
            if not sample.truncated:
                assert _frames_of_c(sample) >= 2, sample


def _frames_of_c(sample):
    """How many follow the first callback, named or not, before Go's begin again."""
    above = sample.user_names[sample.user_names.index("crosscall2") + 1:]
    return above.index("runtime.asmcgocall") if "runtime.asmcgocall" in above else len(above)
