"""The history subcommand."""

from argparse import Namespace

from matchbench.commands.output import write_document
from matchbench.reporting.history import format_history, format_json
from matchbench.watching.history import judge_history


def history(arguments: Namespace) -> int:
    found = judge_history(arguments.results, arguments.tolerance / 100, arguments.only)
    if arguments.json:
        write_document(arguments.json, format_json(found))
    if str(arguments.json) != "-":
        print(format_history(found))
    return found.status
