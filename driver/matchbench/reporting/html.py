"""Writes one HTML page that needs no network, with its plots also as files."""

import base64
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from matchbench import __version__
from matchbench.files import PACKAGE, naming, write_atomically
from matchbench.reading.runs import PLOTS
from matchbench.reporting.plots import FORMATS, AnyChart, draw_all

PAGE = "report.html"


def _write_each(charts: Sequence[AnyChart], folder: Path) -> Iterator[dict[str, str]]:
    folder.mkdir(exist_ok=True)
    for suffix in FORMATS:
        for stale in folder.glob(f"[0-9][0-9][0-9]-*.{suffix}"):
            stale.unlink()
    for number, (chart, images) in enumerate(zip(charts, draw_all(charts), strict=True), 1):
        words = re.sub(r"[^A-Za-z0-9]+", "-", chart.file_stem or chart.title)
        name = f"{number:03d}-{words[:80].strip('-')}"
        for suffix, image in images.items():
            with naming(folder / f"{name}.{suffix}"):
                (folder / f"{name}.{suffix}").write_bytes(image)
        data = base64.b64encode(images["png"]).decode()
        yield {"title": chart.title, "caption": chart.caption, "file": name, "data": data}


def write_plots(folder: Path, **groups: Sequence[AnyChart]) -> dict[str, list[dict[str, str]]]:
    """Gives them in the same groups, as the templates take them."""
    written = _write_each(list(itertools.chain(*groups.values())), folder / PLOTS)
    return {name: list(itertools.islice(written, len(group))) for name, group in groups.items()}


def write_page(template: str, folder: Path, title: str, **values: object) -> Path:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PACKAGE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    page = templates.get_template(template).render(title=title, version=__version__, **values)
    write_atomically(folder / PAGE, page)
    return folder / PAGE
