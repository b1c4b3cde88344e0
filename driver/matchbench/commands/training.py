"""The train subcommand."""

import importlib.util
import shlex
from argparse import Namespace
from dataclasses import replace

from matchbench.advising import gathering
from matchbench.advising.model import save_model
from matchbench.advising.workloads import load_workloads
from matchbench.errors import UnsupportedError
from matchbench.files import locked
from matchbench.instruments.interface import find_probe_with_every_engine
from matchbench.profiling.setups import find_stack, use_probe


def _gather(arguments: Namespace) -> None:
    stack = find_stack([], arguments.mpicc)
    if not arguments.launch and not stack.mpirun:
        raise UnsupportedError(f"{stack.version} has no mpirun; give --launch")
    launcher = shlex.split(arguments.launch or f"{shlex.quote(stack.mpirun)} -np 2 --bind-to none")
    setup = use_probe(find_probe_with_every_engine(), launcher, stack)
    # Several workloads have more threads than most machines have CPUs.
    setup = replace(setup, env={"OMP_WAIT_POLICY": "passive"} | setup.env)
    workloads = load_workloads()
    chosen = workloads.quick if arguments.quick else workloads.full
    gathering.gather(chosen, launcher, setup, arguments.out, arguments.pairs)


def train(arguments: Namespace) -> int:
    if importlib.util.find_spec("sklearn") is None:
        raise UnsupportedError("training needs scikit-learn: pip install 'matchbench[train]'")
    # These take a while to import, and only training needs them.
    from matchbench.advising import training
    from matchbench.reporting import training_plot

    with locked(arguments.out, 0):
        if arguments.runs is None:
            _gather(arguments)
        runs = gathering.read_runs(arguments.runs or arguments.out / gathering.RUNS)
        model, accuracy = training.train(runs)
        save_model(arguments.out / "model.json", model)
        training_plot.draw_training_runs(runs, arguments.out / "gain.png")
    print(f"{accuracy}\nplot: {arguments.out / 'gain.png'}")
    print(f"use it: matchbench advise DIR --model {shlex.quote(str(arguments.out / 'model.json'))}")
    return 0
