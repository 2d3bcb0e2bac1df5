"""Labels as clinics keep them: a row a participant or visit, workbooks, other columns, and continuous scores."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaitgen_ext import GaitError, LabelSet, load_dataset, read_walk
from gaitgen_ext.data.bands import is_continuous, with_bands
from gaitgen_ext.data.splits import spread_splits
from gaitgen_ext.ingest.prepare import prepare

PEOPLE = (
    "Patient ID,Diagnosis,Age,Side\nP01,ataxia,71,left\nP02,control,64.5,\nP03,ataxia,58,côté\nP09,ataxia,80,left\n"
)
FACTS = {
    "P01": ("ataxia", {"Age": 71, "Side": "left"}),
    "P02": ("control", {"Age": 64.5, "Side": None}),
    "P03": ("ataxia", {"Age": 58, "Side": "côté"}),
}
VISITS = "Subject,Medication state,UPDRS gait,UPDRS total\nP01,OFF,2,41\nP01,ON,1,20\nP02,OFF,2,33\nP02,ON,1,12\n"
TOTALS = [4, 11, 17, 22, 30, 38, 47, 61]


@pytest.fixture
def joined(source, straight, tmp_path, tmp_path_factory):
    """Prepares a walk for each name, with a table that a pattern joins to them."""

    def run(table, names=("P01_a", "P01_b", "p2_a", "P03_a"), pattern="{participant}_*", **options):
        for seed, name in enumerate(names):
            np.save(source / f"{name}.npy", straight[:40] + np.random.default_rng(seed).normal(0, 1e-3, (40, 22, 3)))
        if isinstance(table, str | bytes):
            (tmp_path / "table.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
            table = tmp_path / "table.csv"
        return prepare(source, tmp_path_factory.mktemp("data"), table, labels_from=pattern, fps=30, **options)

    return run


def facts(data):
    return {record.participant.replace("p2", "P02"): (record.label, record.columns) for record in data.records}


@pytest.mark.parametrize(
    "table",
    [
        PEOPLE,
        PEOPLE.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("cp1252"),
        PEOPLE.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        PEOPLE.replace("Side\n", "Side\n,,years,\n") + "Mean,,68.4,\n",
        "Patients of the 2024 study,,,\n\n" + PEOPLE.replace("Patient ID", "ID").replace("64.5,", "64.5,N/A"),
    ],
)
def test_a_row_a_participant_however_it_is_saved(joined, table):
    data = joined(table)
    assert len(data) == 4
    assert facts(data) == FACTS


def test_a_workbook_is_read_from_the_sheet_that_holds_the_table(joined, tmp_path):
    table = pd.DataFrame([{"Patient ID": who, "Diagnosis": label, **rest} for who, (label, rest) in FACTS.items()])
    with pd.ExcelWriter(book := tmp_path / "patients.xlsx") as writer:
        pd.DataFrame({"About": ["Gait study"]}).to_excel(writer, sheet_name="Notes", index=False)
        table.assign(Seen=date(2024, 3, 1)).to_excel(writer, sheet_name="Patients", index=False, startrow=2, startcol=1)
    assert facts(joined(book)) == {who: (label, rest | {"Seen": "2024-03-01"}) for who, (label, rest) in FACTS.items()}
    with pd.ExcelWriter(book, mode="a") as writer:
        table.to_excel(writer, sheet_name="Follow-up", index=False)
    with pytest.raises(GaitError, match="'Patients' and 'Follow-up' could each be the table"):
        joined(book)
    book.write_text(PEOPLE)
    with pytest.raises(GaitError, match=r"patients\.xlsx: it is not an Excel workbook"):
        joined(book)


def test_a_row_for_each_medication_state(joined):
    names = ("P01_off_1", "P01_on_1", "P02_off_1", "P02_on_1", "P03_on_1")
    data = joined(VISITS, names, "{participant}_{medication}_*", label_column="updrs_gait")
    assert [(r.label, r.columns["Medication state"], r.columns["UPDRS total"]) for r in data.records] == [
        ("2", "OFF", 41),
        ("1", "ON", 20),
        ("2", "OFF", 33),
        ("1", "ON", 12),
    ]
    assert "has no row for participant 'P03' and medication 'on'" in (data.root / "prepare.csv").read_text()
    assert [walk.name for walk in data.where(lambda r: r.columns["UPDRS total"] > 35)] == ["P01_off_1"]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (VISITS, {}, "any of 'UPDRS gait' and 'UPDRS total' could be the label. Name one with --label-column"),
        (VISITS, {"label_column": "UPDRS"}, "unknown --label-column 'UPDRS'"),
        (
            VISITS,
            {"label_column": "UPDRS gait"},
            "line 2 and line 3 are both for participant 'P01'.*{Medication state}",
        ),
        (PEOPLE.replace("P0", "S"), {}, "no row for participant 'P01' .its first is for participant 'S1'"),
        (PEOPLE.replace("P02", ""), {}, "line 3 names no participant"),
        (PEOPLE, {"pattern": "{subject}_*"}, "write {participant} for {subject}"),
        (PEOPLE, {"pattern": None}, "--labels-from '{participant}_"),
    ],
)
def test_what_is_ambiguous_stops_with_its_remedy(joined, table, options, message):
    with pytest.raises(GaitError, match=message):
        joined(table, **options)


def test_the_path_may_give_the_label_and_the_table_the_rest(joined):
    names = [f"{who}_{speed}" for who in ("P01", "P02") for speed in ("FAST", "PREF", "SLOW")]
    data = joined(PEOPLE, names, "{participant}_{label}")
    assert (data.labels.names, data.labels.ordered) == (["SLOW", "PREF", "FAST"], True)
    assert data["P02_FAST"].columns == {"Diagnosis": "control", "Age": 64.5, "Side": None}
    assert not LabelSet.infer(["slow", "fast", "limping"]).ordered


def totals(scores):
    return "id,UPDRS total,age\n" + "".join(f"P{who},{score},{60 + who}\n" for who, score in enumerate(scores))


def test_eight_totals_are_a_scale_with_people_held_out_across_it(joined, tmp_path):
    data = joined(totals(TOTALS), [f"P{who}_{take}" for who in range(8) for take in "ab"])
    assert [walk.score for walk in data[::2]] == TOTALS
    assert [walk.split for walk in data[::2]].count("train") == 5
    low, high = sorted({walk.score for walk in data.split("test")})
    assert low < np.median(TOTALS) < high
    for anchor, band in zip(data.labels.anchors, data.labels.names, strict=True):
        assert anchor == pytest.approx(np.mean([walk.score for walk in data.split("train") if walk.label == band]))
    again = prepare(data.root, tmp_path / "again")
    assert (again.labels, again.records) == (data.labels, load_dataset(data.root).records)
    assert (read_walk(data.root / "P2_a").score, read_walk(data.root / "P2_a").columns) == (17, {"age": 62})


def test_a_label_set_decides_and_a_scale_holds_only_numbers(joined):
    names = [f"P{who}_a" for who in range(8)]
    assert joined(totals([0, 1, 2, 3] * 2), names).labels.names == ["0", "1", "2", "3"]
    assert joined(totals([0, 1, 2, 3] * 2), names, label_set="continuous").labels.span == (0, 3)
    assert len(joined(totals(TOTALS), names, label_set=LabelSet(classes=TOTALS)).labels.names) == 8
    with pytest.raises(GaitError, match="the score '>60' is not a number"):
        joined(totals([*TOTALS[:-1], ">60"]), names)
    with pytest.raises(GaitError, match="999 looks like a code for a missing value"):
        joined(totals([*TOTALS[:-1], 999]), names)


@pytest.mark.parametrize(
    ("scores", "continuous"),
    [([0, 1, 2, 3, 4], False), ([1, 1.5, 2, 2.5, 3, 4, 5], False), (range(1, 15), False), ([80, 100, 120], False),
     (TOTALS, True), (TOTALS[:4], True), (np.linspace(0.41, 1.3, 9), True), (range(40), True)],
)  # fmt: skip
def test_grades_and_codes_stay_classes(scores, continuous):
    assert is_continuous(scores, [None] * len(scores)) == continuous


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-50, 500), min_size=2, max_size=60).filter(lambda s: len(set(s)) > 1), st.integers(0, 9))
def test_the_weights_of_any_score_give_it_back(scores, seed):
    people = [f"p{at}" for at in range(len(scores))]
    training = [
        score for score, split in zip(scores, spread_splits(people, scores, seed), strict=True) if split == "train"
    ]
    span = min(scores), max(scores)
    assert (min(training), max(training)) == span
    labels = with_bands(LabelSet.load("continuous"), training, people[: len(training)], span)
    assert {labels.index(score) for score in training} == set(range(len(labels.names)))
    for score in scores:
        assert labels.weights(score).sum() == pytest.approx(1, abs=1e-4)
        assert labels.weights(score) @ labels.anchors == pytest.approx(score, abs=0.02)
    with pytest.raises(GaitError, match="the score is a number from"):
        labels.weights(span[1] + 1)
