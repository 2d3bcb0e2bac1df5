"""Tables of figures as HTML, Markdown, LaTeX and CSV."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from gaitgen_ext.core.output import markdown_text, replacing, write_csv
from gaitgen_ext.metrics.metric import Metric, Metrics
from gaitgen_ext.report import glossary
from gaitgen_ext.report.page import render

Cell = Metric | str | None
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "↓": r"$\downarrow$",
    "↑": r"$\uparrow$",
    "≈": r"$\approx$",
    "²": r"$^2$",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def html(self) -> Markup:
        columns = range(len(self.header))
        numeric = [any(isinstance(row[column], Metric) for row in self.rows) for column in columns]
        return render("table.html", table=self, numeric=numeric)

    def markdown(self) -> str:
        lines = [" | ".join(_markdown(cell or "") for cell in row) for row in (self.header, *self.rows)]
        lines.insert(1, " | ".join(["---"] * len(self.header)))
        return f"### {_markdown(self.title)}\n\n" + "".join(f"| {line} |\n" for line in lines)

    def latex(self, notes: Sequence[str]) -> str:
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.rows))
        lines = [
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{{_latex(' '.join([f'{self.title}.', *notes]))}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def by_metric(title: str, columns: Mapping[str, Metrics], floors: bool) -> Table:
    rows: list[list[Cell]] = []
    for metric in glossary.in_order({metric for figures in columns.values() for metric in figures}):
        cells = [figures.get(metric) for figures in columns.values()]
        first = next(filter(None, cells))
        rows.append([glossary.heading(metric), *cells, *[first.floor] * floors, first.unit])
    return Table(title, ["Metric", *columns, *["Real"] * floors, "Unit"], rows)


def _markdown(cell: Metric | str) -> str:
    return str(cell) if isinstance(cell, Metric) else markdown_text(cell)


def _latex(cell: Cell) -> str:
    if isinstance(cell, Metric):
        value, interval = (text.replace("-", "$-$") for text in cell.texts())
        return rf"{value} {{\scriptsize {interval}}}" if interval else value
    return "".join(_LATEX.get(sign, sign) for sign in " ".join((cell or "").split()))


def write_tables(folder: Path, tables: Sequence[Table], notes: Sequence[str]) -> None:
    """Write table.md and table.tex, and log the former. The notes travel with the tables, wherever these are pasted."""
    texts = {
        "table.md": [*(table.markdown() for table in tables), *(f"{_markdown(note)}\n" for note in notes)],
        "table.tex": ["% Needs \\usepackage{booktabs}", *(table.latex(notes) for table in tables)],
    }
    for name, parts in texts.items():
        with replacing(folder / name) as scratch:
            scratch.write_text("\n".join(parts), encoding="utf-8")
    log.info("\n%s", "\n".join(texts["table.md"]))


def write_figures[Key: tuple[str, ...]](
    path: Path, keys: Sequence[str], results: Mapping[Key, Metrics], simulated: bool, details: Sequence[str]
) -> None:
    """Write every figure at full precision, one to a row.

    `keys` and then `details` name the parts of each result's key. The former lead a row and the latter end it.
    """

    def rows() -> Iterator[list[object]]:
        for key, figures in results.items():
            for name, whole in figures.items():
                pieces = [("", "", whole), *((label, "", own) for label, own in (whole.classes or {}).items())]
                for label, part, figure in [*pieces, *(("", part, own) for part, own in (whole.parts or {}).items())]:
                    floor = figure.floor.value if figure.floor else None
                    numbers = [figure.value, *(figure.interval or (None, None)), figure.sd, floor, figure.p_value]
                    *shown, p = ["" if number is None or math.isnan(number) else number for number in numbers]
                    kind = [figure.count, figure.unit, "simulated" if simulated else "real"]
                    metric = f"{name}/{part}" if part else name
                    yield [*key[: len(keys)], metric, label, *shown, *kind, p, figure.note or "", *key[len(keys) :]]

    header = ["metric", "class", "value", "low", "high", "sd", "floor", "count", "unit", "data", "p", "note"]
    with replacing(path) as scratch:
        write_csv(scratch, [*keys, *header, *details], rows())
