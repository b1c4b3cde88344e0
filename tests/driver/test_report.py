"""The page and the CSV."""

import csv
import re
from html.parser import HTMLParser

from driving import HOSTILE, matchbench, write_synthetic


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def write_hostile(folder):
    for name, variant in [("a", HOSTILE), ("b", "_" + HOSTILE)]:
        write_synthetic(
            folder / name,
            {1: 1.0, 2: 2.0, 4: None},
            launches=3,
            variant=variant,
            benchmark=HOSTILE,
            environment={HOSTILE: variant},
            params={"note": HOSTILE},
        )


def test_the_page_is_self_contained_and_keeps_names_as_text(tmp_path):
    write_hostile(tmp_path)
    assert matchbench("report", tmp_path).code == 0
    page = Page(tmp_path / "report.html")
    assert HOSTILE in page.text and "timeout in 3 of 3 launches" in page.text
    assert not {tag for tag, _ in page.tags} & {"script", "link", "a", "iframe"}
    images = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert all(source.startswith("data:image/png;base64,") for source in images)
    assert len(images) == len(list((tmp_path / "plots").glob("*.png"))) == 2
    # A second report does not take the first one's files for results.
    assert matchbench("report", tmp_path).err == ""


def test_the_csv_has_one_row_for_each_sample_and_no_formula(tmp_path):
    write_hostile(tmp_path)
    result = matchbench("export", tmp_path, "--csv", tmp_path / "out.csv")
    assert "6 cases did not succeed" in result.err
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 12
    assert (rows[0]["variant"], rows[0]["source"], rows[0]["size"]) == (
        "'" + HOSTILE,
        "synthetic",
        "1",
    )
    assert not any(re.match(r"[=+@-]", cell) for row in rows for cell in row.values())
    assert 0.9 < float(rows[0]["value"]) < 1.1
