"""The .deb, built once for all the tests of a run."""

import os
import re
import shutil

from support import BUILD, REPOSITORY
from support.locks import locked
from support.processes import run


def build_package(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    package = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "package/sonde.deb"
    with locked(package.parent):
        if not package.exists():
            made = run("make", "-C", REPOSITORY, f"O={BUILD}", "deb", timeout=600,
                       env={"DPKG_DEB_COMPRESSOR_LEVEL": 0}).check()
            shutil.copy(REPOSITORY / re.search(r" in '(.*\.deb)'", made.stdout)[1], package)
    return package
