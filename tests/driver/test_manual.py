"""The manual: its guides run as written, its reference is current, and its links lead somewhere."""

import os
import re
import sys

import pytest

from builds import require
from driving import DRIVER_ENV, write_script
from reference import NOTICE, make_pages
from support import BUILD, ROOT, run

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
MOST_WORDS = 20_000
# What each guide shows, and its commands must really print.
PROMISES = {
    "upgrade": ["Verdict: regression.", "latency, 1 KiB rose", "Cure: btl_vader_eager_limit=4096"],
    "history": ["worse since 2026-05", "pml_ob1_free_list_num: 4  ->  50000"],
    "application": ["Advice: switch to the auto engine", "That agrees with the advice."],
    "hang": ["Advice: hang (mismatch)", "wrong_tag.c:11", "It does not fit Slingshot"],
    "hardware-matching": ["the two variants were the same"],
    "papers": ["times the ideal (measured)", "Unlike its paper"],
    "partitioned": ["finepoints", "the last round adds up to 3145728"],
}
NEED_QUIET = ("upgrade", "application")


def make_script(guide):
    """Each line must exit 0, unless its comment says otherwise."""
    blocks = re.findall(r"^```sh\n(.*?)^```", guide, re.DOTALL | re.MULTILINE)
    script = []
    for line in "".join(blocks).splitlines():
        status = int(line.partition("# exits ")[2] or 0)
        script += [line, f"[ $? = {status} ] || exit 1", "echo '-- next --'"]
    return "\n".join(script)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.exclusive] * (n in NEED_QUIET)) for n in PROMISES]
)
def test_a_guide_runs_as_written(tmp_path, name):
    require("ci", "ob1", "ucx")
    guide = (ROOT / f"docs/guides/{name}.md").read_text()
    (tmp_path / "build").symlink_to(BUILD / "ci")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    write_script(tmp_path / "bin/matchbench", f'exec {sys.executable} -m matchbench "$@"')
    env = DRIVER_ENV | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    script = f"export MATCHBENCH_BUILD={BUILD / 'ci'}\n{make_script(guide)}"
    result = run(["bash", "-c", script], env, 400, tmp_path)
    (tmp_path / "output.txt").write_text(result.out)
    assert result.code == 0, result.out[-3000:] + result.err[-3000:]
    for promise in PROMISES[name]:
        assert promise in result.out and promise in guide, promise


def test_every_guide_is_run():
    assert {path.stem for path in ROOT.glob("docs/guides/*.md")} == PROMISES.keys()


def test_the_generated_reference_is_current():
    require("ci")
    stale = [path for path, text in make_pages(BUILD / "ci").items() if path.read_text() != text]
    assert not stale, "run scripts/make-reference"


def drop_code(text):
    return re.sub(r"^```.*?^```", "", text, flags=re.DOTALL | re.MULTILINE)


def list_anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", drop_code(path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def list_broken_links(page):
    broken = []
    for target in re.findall(r"\]\((?!https://)([^)]+)\)", drop_code(page.read_text())):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        if not path.exists() or (anchor and anchor not in list_anchors(path)):
            broken.append(f"{page.name}: {target}")
    return broken


def test_every_link_leads_somewhere(tmp_path):
    assert [link for page in PAGES for link in list_broken_links(page)] == []
    planted = tmp_path / "page.md"
    planted.write_text("# A `b` c\n[x](#a-b-c) [y](#absent) [z](absent.md)\n")
    assert list_broken_links(planted) == ["page.md: #absent", "page.md: absent.md"]


def test_the_sources_name_only_pages_that_exist():
    folders = [path for path in ROOT.iterdir() if path.name != "build" and path.name[0] != "."]
    named = run(["grep", "-rIhoE", r"docs/[a-z/-]+\.md", "--exclude-dir=tests", *folders]).out
    assert named and [name for name in named.split() if not (ROOT / name).exists()] == []


def test_the_readme_links_every_page_and_the_written_ones_stay_short():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[2:] if f"({page.relative_to(ROOT)})" not in readme] == []
    texts = [readme, *(page.read_text() for page in PAGES[2:])]
    assert sum(len(text.split()) for text in texts if not text.startswith(NOTICE)) <= MOST_WORDS
