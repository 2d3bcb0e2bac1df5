"""The cells of docs/tutorial.ipynb, on simulated walks. Only the cell that is tagged `parameters` is replaced."""

import json
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import pytest

import gaitgen_ext as gg

NOTEBOOK = Path(__file__).parents[2] / "docs" / "tutorial.ipynb"
CELLS = [cell for cell in json.loads(NOTEBOOK.read_text())["cells"] if cell["cell_type"] == "code"]
SIMULATED = {"DATA": "simulated", "IMPAIRED": "2", "PRESET": "tiny", "STEPS": 20, "DRAWS": 2, "DRAW_STEPS": 20}


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The notebook's variables after its last cell, and the folder that it ran in."""
    folder, variables = tmp_path_factory.mktemp("tutorial"), {}
    with chdir(folder):
        gg.simulate_dataset("simulated", people=8, walks_per_class=3)
        for cell in CELLS:
            exec("".join(cell["source"]), variables)
            if "parameters" in cell["metadata"].get("tags", []):
                assert SIMULATED.keys() <= variables.keys()
                variables |= SIMULATED
    return SimpleNamespace(**variables, folder=folder)


def test_the_notebook_stores_no_output():
    """Outputs would hold GIST's recordings, which may not be passed on."""
    assert not any(cell["outputs"] for cell in CELLS)


def test_generated_walks_are_impaired_and_their_controls_are_healthy_but_as_slow(tutorial):
    speed, stoop = tutorial.features.speed, tutorial.features.stoop
    assert speed["generated"] == pytest.approx(speed["real impaired"], rel=0.15)
    assert speed["controls"] == pytest.approx(speed["generated"], rel=0.05)
    assert speed["controls"] < 0.8 * speed["real healthy"]
    halfway = (stoop["real healthy"] + stoop["real impaired"]) / 2
    assert stoop["controls"] < halfway < stoop["generated"]


def test_the_mix_gives_another_person_the_patients_gait(tutorial):
    assert tutorial.volunteer.participant != tutorial.patient.participant
    gaps = (tutorial.mixing - tutorial.mixing.loc["patient"]).abs()[["step_length", "stoop"]]
    assert (gaps.loc["mixed"] < gaps.loc["volunteer"] / 2).all()


def test_each_draw_trains_on_three_patients_and_two_controls_and_tests_on_the_others(tutorial):
    people = {record.participant for record in tutorial.data.records}
    runs = [gg.load(folder) for folder in (tutorial.folder / "tutorial/few-patients/runs").iterdir()]
    seen = {frozenset(filter(run.trained_on, people)) for run in runs}
    assert [len(own) for own in seen] == [5, 5]
    draws, unseen_people, walks_of_a_person = 2, 3, 12
    assert sum(map(sum, tutorial.f1["mix"].confusion)) == draws * unseen_people * walks_of_a_person


def test_the_tables_have_the_rows_that_the_text_explains(tutorial):
    assert list(tutorial.draws) == ["real", "weights", "classical", "mix", "ceiling", "gain"]
    assert list(tutorial.draws.index) == ["draw 1", "draw 2"]
    low, high = tutorial.f1["mix"].interval
    chance = 1 / 4
    assert chance < low < tutorial.f1["mix"].value < high
    assert (tutorial.folder / "tutorial/few-patients/report.html").is_file()
