"""Makes the reference pages from the code. A test checks that the committed ones are current."""

import argparse
import json
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from matchbench.cli import make_parser
from matchbench.files import find_suite, list_bundled
from matchbench.reading.figures import DeclaredFigure
from matchbench.running.study_file import BenchmarkTable, Command, StudyFile, Variant

NOTICE = "<!-- scripts/make-reference writes this page from the code. -->"
TABLES: dict[str, type[BaseModel]] = {
    "variant": Variant,
    "benchmark": BenchmarkTable,
    "command": Command,
    "figure": DeclaredFigure,
}


def _make_sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:].rstrip('.')}."


def _tabulate(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _describe_option(action: argparse.Action) -> list[str]:
    value = "|".join(map(str, action.choices or [])) or action.metavar or action.dest.upper()
    words = [*action.option_strings[-1:], *[str(value)] * (action.nargs != 0)]
    meaning = re.sub(r"[*<]", r"\\\g<0>", _make_sentence(action.help or ""))
    is_required = action.required and action.option_strings
    return [f"`{' '.join(words)}`", meaning + " Required." * bool(is_required)]


def _list_commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "Every command exits 2 for bad input, 77 where this stack cannot do it, and 70 for a "
        "fault of its own."
    )
    actions = make_parser()._actions
    (commands,) = (each for each in actions if isinstance(each, argparse._SubParsersAction))
    for name, parser in commands.choices.items():
        yield f"## matchbench {name}"
        yield _make_sentence(parser.description)
        options = (action for action in parser._actions if action.dest != "help")
        yield _tabulate(["Argument", "Meaning"], map(_describe_option, options))


def _describe_keys(model: type[BaseModel]) -> Iterator[list[str]]:
    for name, field in model.model_fields.items():
        if model is not StudyFile or name not in TABLES:
            assert field.description, f"the key {name} has no docstring"
            is_empty = field.is_required() or field.default in (None, "", [], {})
            default = "" if is_empty else f"`{json.dumps(field.default)}`"
            yield [f"`{name}`", field.description, "required" if field.is_required() else default]


def _list_study_keys() -> Iterator[str]:
    yield "# The keys of a study file"
    models: dict[str, type[BaseModel]] = {"": StudyFile, **TABLES}
    for heading, model in models.items():
        yield from [f"## `[[{heading}]]`"] * bool(heading)
        yield model.__doc__ or ""
        yield _tabulate(["Key", "Meaning", "Default"], _describe_keys(model))


def _list_studies() -> Iterator[str]:
    yield "# Bundled studies"
    yield "Give a parameter as `--set NAME=VALUE`. To change more, copy the file from `studies/`."
    for name, path in list_bundled().items():
        text = path.read_text()
        study = tomllib.loads(text)
        yield f"## {name}"
        yield study["description"]
        if "departures" in study:
            yield f"Unlike its paper: {study['departures']}"
        lent = [f"those of `{study['points_of']}`"] if "points_of" in study else []
        programs = (each["name"] for each in study.get("benchmark", []) + study.get("command", []))
        yield f"Programs: {', '.join([*lent, *(f'`{n}`' for n in dict.fromkeys(programs))])}."
        if parameters := re.search(r"^\[parameters\]\n(.+?)\n\n", text, re.DOTALL | re.MULTILINE):
            yield f"```toml\n{parameters[1]}\n```"


def _read_help(program: Path) -> list[str]:
    """Its paragraphs, without the first line."""
    done = subprocess.run([program, "--help"], capture_output=True, text=True, check=True)
    return done.stdout.strip().split("\n\n")[1:]


def _list_benchmarks(build: Path) -> Iterator[str]:
    names = json.loads((build / "share/matchbench/build.json").read_text())["programs"]
    helps = {name: _read_help(build / "bin" / name) for name in sorted(names)}
    shared = ("Matching and threads:", "Every benchmark:", "* takes a list", "Exit status:")
    yield "# Benchmarks"
    yield (
        "Start each as `mpirun -np N build/bin/NAME`. [The methods](../methods/benchmarks.md) "
        "say what they measure."
    )
    yield "## Options that they share"
    yield "The defaults here are those of `tagmatch_latency`. `--help` gives each program's own."
    common = (part for part in helps["tagmatch_latency"] if part.startswith(shared))
    yield "\n".join(["```text", "\n\n".join(common), "```"])
    for name, parts in helps.items():
        yield f"## {name}"
        yield "\n".join(
            ["```text", "\n\n".join(p for p in parts if not p.startswith(shared)), "```"]
        )


def make_pages(build: Path) -> dict[Path, str]:
    pages = {
        "commands": _list_commands(),
        "study-keys": _list_study_keys(),
        "studies": _list_studies(),
        "benchmarks": _list_benchmarks(build),
    }
    folder = find_suite() / "docs/reference"
    return {folder / f"{n}.md": "\n\n".join([NOTICE, *parts]) + "\n" for n, parts in pages.items()}


if __name__ == "__main__":
    for page, content in make_pages(Path(sys.argv[1])).items():
        page.write_text(content)
