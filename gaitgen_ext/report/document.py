"""The page that `evaluate` and the experiments share: sections of tables, plots and players."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup
from matplotlib.figure import Figure as Plot

from gaitgen_ext.core.output import replacing
from gaitgen_ext.report.page import inline_svg, render, write_page
from gaitgen_ext.report.plots import Sheet


class Section(NamedTuple):
    title: str
    text: str
    parts: Sequence[Markup]


class Document:
    def __init__(self, folder: Path, simulated: bool) -> None:
        self.folder, self.simulated = folder, simulated
        self._sections: list[Section] = []
        self._sheets = 0

    def add(self, title: str, text: str, *parts: Markup) -> None:
        self._sections.append(Section(title, text, parts))

    def plot(self, name: str, plot: Plot) -> Markup:
        """Save a plot as plots/<name>.pdf, and return it as markup."""
        if self.simulated:
            plot.text(0.99, 0.04 / plot.get_figheight(), "simulated data", ha="right", fontsize=8, color="grey")
        with replacing(self.folder / "plots" / f"{name}.pdf") as scratch:
            plot.savefig(scratch, format="pdf", metadata={"CreationDate": None})
        if isinstance(plot, Sheet):
            self._sheets += 1
            return render("sheet.html", sheet=plot, svg=inline_svg(plot), id=f"sheet-{self._sheets}", name=name)
        return Markup("<figure>{}</figure>").format(inline_svg(plot))

    @staticmethod
    def titled(title: str, part: Markup) -> Markup:
        return Markup("<h3>{}</h3>{}").format(title, part)

    @staticmethod
    def folded(summary: str, part: Markup) -> Markup:
        return Markup("<details><summary>{}</summary>{}</details>").format(summary, part)

    def write(self, title: str, lead: str, notes: Sequence[str], verdict: Markup | None = None) -> Path:
        with replacing(self.folder / "report.html") as scratch:
            content = {"title": title, "lead": lead, "verdict": verdict, "notes": notes, "sections": self._sections}
            write_page(scratch, "report.html", **content)
        return self.folder / "report.html"
