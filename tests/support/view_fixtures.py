"""A pytest plugin: made-up profiles for the tests of views, and a way to report on them."""

import pytest

from support import made_up


@pytest.fixture
def server(tmp_path):
    """Under the name that `sonde report` reads by default."""
    return made_up.server().save(tmp_path / "profile.pb.gz")


@pytest.fixture
def stall(tmp_path):
    return made_up.stall().save(tmp_path / "profile.pb.gz")


@pytest.fixture
def hostile(tmp_path):
    profile = made_up.MadeUp()
    for name in made_up.HOSTILE:
        profile.add([made_up.At(name, name, 3, module=name.replace("/", ""))], 10, comm=name,
                    thread=name, container=name)
    return profile.save(tmp_path / "<b>\x1b.pb.gz")


@pytest.fixture
def report(sonde):
    return lambda *arguments, **options: sonde("report", *arguments, **options).check().stdout
