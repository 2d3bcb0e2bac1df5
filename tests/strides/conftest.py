import pytest

import gaitgen_ext as gg


@pytest.fixture(scope="session")
def template_folder(walker_data, tmp_path_factory):
    gg.train(walker_data, folder := tmp_path_factory.mktemp("template") / "run", "template", device="cpu")
    return folder


@pytest.fixture(scope="session", params=["template", "gaitgen-plus"])
def folder(request):
    """Each model on the stride clock, trained on `walker_data`. Do not change its files."""
    return request.getfixturevalue("template_folder" if request.param == "template" else "walker_folder")


@pytest.fixture(scope="session")
def run(folder):
    return gg.load(folder, "cpu")
