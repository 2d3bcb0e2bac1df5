"""Offline HTML pages: one shell, one stylesheet, and plots as inline SVG. A template extends `page.html`."""

import io
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gaitgen_ext.formats.colours import SIDE_TINTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#2a6fb0", "#d9731a", "#2f8f6b", "#b5476b", "#7a5fb5", "#8a6d3b", "#3aa6c4", "#6b7480")

_TEMPLATES = Environment(
    loader=PackageLoader("gaitgen_ext.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals["side_tints"] = SIDE_TINTS


def render(template: str, **context: Any) -> Markup:
    """A file of templates/, filled in. Text is escaped unless it is `Markup`."""
    return Markup(_TEMPLATES.get_template(template).render(context))


def write_page(path: Path, template: str, **context: Any) -> None:
    """Write a page to `path`, which is a scratch path from `core.output`."""
    path.write_text(render(template, **context), encoding="utf-8")


def inline_svg(figure: "Figure") -> Markup:
    """A figure as markup that shrinks with the page. The same figure gives the same bytes."""
    from matplotlib import rc_context

    buffer = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "gaitgen"}):
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = buffer.getvalue()
    # Matplotlib's `*` rule would style the whole page, so the stylesheet holds it instead.
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    return Markup(svg.replace("<svg", '<svg class="plot"', 1))
