"""The page of a history."""

from pathlib import Path

from matchbench.reporting.answer import Answer
from matchbench.reporting.history import describe_system, list_events, state_answer
from matchbench.reporting.history_plot import chart_history
from matchbench.reporting.html import write_page, write_plots
from matchbench.watching.history import History


def write_history_page(
    history: History, folder: Path, most_plots: int | None
) -> tuple[Path, Answer]:
    events = [
        {
            "run": history.runs[first].name,
            "lines": lines,
            "about_system": describe_system(history, first),
            "differences": [[name, *sides] for name, sides in history.differences[first].items()],
        }
        for first, lines in list_events(history)
    ]
    runs = [
        [
            run.name,
            run.started,
            ", ".join(run.libraries),
            run.environment.get("kernel", ""),
            ", ".join(run.hosts),
        ]
        for run in history.runs
    ]
    answer = state_answer(history)
    path = write_page(
        "history.html",
        folder,
        history.title,
        answer=answer,
        events=events[::-1],
        plots=write_plots(folder, all=chart_history(history)[:most_plots])["all"],
        runs=runs,
    )
    return path, answer
