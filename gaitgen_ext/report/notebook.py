"""What a notebook shows for a walk, a dataset and a table of results."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from markupsafe import Markup

from gaitgen_ext.data.dataset import SPLITS, Dataset
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.metric import Metric
from gaitgen_ext.report.page import render
from gaitgen_ext.report.tables import Table, by_metric
from gaitgen_ext.report.verdict import verdict
from gaitgen_ext.report.viewer import Panel, player


def walk_html(walk: Walk) -> str:
    """The player, in a frame of its own, which keeps its scripts and styles apart from the notebook's."""
    page = render("cell.html", player=player([Panel(walk.label_text, [walk])], names=True))
    frame = '<iframe title="A walk" sandbox="allow-scripts" width="620" height="500" style="{}" srcdoc="{}"></iframe>'
    return str(Markup(frame).format("border: 0; max-width: 100%", str(page)))


def dataset_html(data: Dataset) -> str:
    """The walks of each class and split. No motion is read, and no person is named."""
    counts = Counter((record.label, record.split) for record in data.records)
    labels = [*data.labels.names, *{label for label, _ in counts if label is None}]
    rows = [[label or "unlabelled", *(f"{counts[label, split]:,}" for split in SPLITS)] for label in labels]
    people = len({record.participant for record in data.records} - {None})
    origin = data.source + " from simulated data" * (data.simulated and data.source != "simulated")
    lead = f"{len(data):,} walks at {data.fps:g} fps, {origin}" + f", of {people:,} named people" * bool(people)
    return str(Markup("<p>{}</p>{}").format(lead, Table("", ["Class", *SPLITS], rows).html()))


def results_html(results: Mapping[str, Any]) -> str:
    return str(Markup().join(_tables(results)))


def _tables(results: Mapping[str, Any]) -> Iterator[Markup]:
    """Figures by name are one column, those of several models a column each, and deeper ones a table each."""
    if all(isinstance(own, Metric) for own in results.values()):
        if "clinical_gap" in results:
            yield verdict(dict(results)).html()
        yield by_metric("", {"Value": dict(results)}, floors=True).html()
    elif all(isinstance(figure, Metric) for own in results.values() for figure in own.values()):
        yield by_metric("", results, floors=True).html()
    else:
        for title, own in results.items():
            yield Markup("<h4>{}</h4>").format(title)
            yield from _tables(own)
