"""The page of a history."""

from pathlib import Path

from matchbench.reporting.history import describe_system, list_events, state_answer
from matchbench.reporting.history_plot import chart_history
from matchbench.reporting.html import write_page, write_plots
from matchbench.watching.history import History


def write_history_page(history: History, folder: Path, most_plots: int | None) -> Path:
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
    return write_page(
        "history.html",
        folder,
        history.title,
        history=history,
        answer=state_answer(history),
        events=events[::-1],
        plots=list(write_plots(chart_history(history)[:most_plots], folder)),
        runs=runs,
    )
