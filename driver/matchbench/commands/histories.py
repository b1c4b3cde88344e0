"""The history subcommand, and the report on a folder of runs."""

from argparse import Namespace

from matchbench.commands.output import write_document
from matchbench.reporting.history import format_history, format_json, state_answer
from matchbench.reporting.verdicts import printable
from matchbench.watching.history import judge_history


def history(arguments: Namespace) -> int:
    found = judge_history(arguments.results, arguments.tolerance / 100)
    if arguments.json:
        write_document(arguments.json, format_json(found))
    if str(arguments.json) != "-":
        print(printable(format_history(found)))
    return found.status


def report_history(arguments: Namespace) -> int:
    from matchbench.reporting.history_page import write_history_page  # matplotlib is slow to import

    found = judge_history(arguments.results, arguments.tolerance / 100)
    folder = arguments.out or arguments.results
    folder.mkdir(parents=True, exist_ok=True)
    path = write_history_page(found, folder, arguments.plots)
    print(printable("\n".join([f"report: {path}", *state_answer(found)])))
    return 0
