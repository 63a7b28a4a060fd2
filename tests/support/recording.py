"""A run of `sonde record`, from its start to its decoded profile."""

import signal
import tempfile
from pathlib import Path

from support import SONDE
from support.processes import TIMEOUT, Process
from support.profile import Profile


class Recording(Process):
    def __init__(self, *command, folder, options=(), **process_options):
        folder = Path(tempfile.mkdtemp(prefix="record-", dir=folder))
        self.profile_path = folder / "profile.pb.gz"
        self.stats_path = folder / "stats.json"
        super().__init__(SONDE, "record", "-o", self.profile_path, "--stats", self.stats_path,
                         *options, *(["--", *command] if command else []), **process_options)

    def wait_until_sampling(self):
        self.wait_for_output("Recording ")

    def finish(self, status=0, timeout=TIMEOUT):
        """Waits for it to end by itself. A status of None accepts any."""
        result = self.wait(timeout)
        if status is not None:
            result.check(status)
        assert self.profile_path.exists(), f"no profile: {result!r}"
        profile = Profile.load(self.profile_path, self.stats_path)
        profile.stdout, profile.stderr, profile.status = result.stdout, result.stderr, result.status
        return profile

    def stop(self, signal_number=signal.SIGINT, **expected):
        self.send(signal_number)
        return self.finish(**expected)
