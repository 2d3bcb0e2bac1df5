import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def checkout():
    """The upstream checkout that an environment variable names. Do not change its files."""

    def find(variable):
        if not os.environ.get(variable):
            project = {"GAITGEN_MOMASK": "EricGuo5513/momask-codes", "GAITGEN_RELEASE": "TaatiTeam/GAITGen"}[variable]
            pytest.skip(f"{variable} does not name a checkout of {project}")
        return Path(os.environ[variable]).resolve()

    return find
