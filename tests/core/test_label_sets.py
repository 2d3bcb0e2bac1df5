import pytest

from gaitgen_ext import GaitError, LabelSet


@pytest.mark.parametrize(
    ("labels", "names", "healthy", "ordered", "mirror"),
    [
        (["2.0", "0", " 2", "1,0"], ["0", "1", "2"], "0", True, False),
        (["10", "9", "2.5"], ["2.5", "9", "10"], None, True, False),
        (["PD", "HC"], ["HC", "PD"], "HC", False, False),
        (["ataxia", "Healthy Controls"], ["ataxia", "Healthy Controls"], "Healthy Controls", False, False),
        (["control", "normal"], ["control", "normal"], "normal", False, False),
        (["poor control", "abnormal"], ["abnormal", "poor control"], None, False, False),
        (["s\xe9v\xe8re", "Se\u0301ve\u0300re"], ["s\xe9v\xe8re"], None, False, False),
        (["lurch", "Normal", "LURCH "], ["lurch", "Normal"], "Normal", False, False),
    ],
)
def test_a_label_set_is_inferred(labels, names, healthy, ordered, mirror):
    found = LabelSet.infer(labels)
    assert (found.names, found.healthy, found.ordered, found.mirror) == (names, healthy, ordered, mirror)


def test_the_user_may_say_which_class_is_healthy():
    assert LabelSet(classes=["normal", "control"], healthy="control").healthy == "control"
    assert LabelSet(classes=[0, 1], healthy=None).healthy is None
    assert LabelSet.load("updrs").mirror and not LabelSet.load("gist").mirror


def test_a_stored_label_set_opens_as_it_was_written():
    classes = {"control": "a", "\xe9": "b", "e\u0301": "c"}
    stored = {"classes": classes, "healthy": None, "ordered": True, "mirror": True}
    labels = LabelSet.parse(stored, "dataset.json")
    assert labels.model_dump() == stored
    assert [labels.index(name) for name in classes] == [0, 1, 2]


def test_a_subset_keeps_what_is_known_of_its_classes():
    some = LabelSet.load("updrs").subset(["3", 1.0])
    assert (some.classes, some.healthy, some.ordered, some.mirror) == ({"1": "one", "3": "three"}, None, True, True)


def test_a_severity_is_shared_between_its_neighbours():
    assert LabelSet.infer(["0", "1", "3"]).weights(1.5).tolist() == [0, 0.75, 0.25]
    assert LabelSet(classes=["none", "mild", "severe"], ordered=True).weights("0.25").tolist() == [0.75, 0.25, 0]
    with pytest.raises(GaitError, match="severities run from 0 to 3"):
        LabelSet.load("updrs").weights(3.5)
    with pytest.raises(GaitError, match="unknown label"):
        LabelSet.load("gist").weights(0.5)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("classes: [a, A]", "differ only in spelling"),
        ("classes: [a]\nhealthy: b", "unknown healthy class 'b'"),
        ("classes: [no, mild]", "Put it in quotes"),
        ("classes: [[a]]", "Put it in quotes"),
        ("classes: [a]\nmiror: true", "Did you mean 'mirror'"),
        (f"classes: {list(range(257))}", "the limit is 256"),
    ],
    ids=range(6),
)
def test_a_faulty_label_set_is_named(text, said, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(GaitError, match=f"mine.yaml.*{said}"):
        LabelSet.load(tmp_path / "mine.yaml")
