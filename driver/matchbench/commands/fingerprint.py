"""The fingerprint subcommand."""

import shutil
import tempfile
import uuid
from argparse import Namespace
from pathlib import Path

from matchbench.errors import DriverError, UnsupportedError, say
from matchbench.files import naming, read_text
from matchbench.reporting.verdicts import printable
from matchbench.running.outcomes import read_success
from matchbench.stacks import cache, trial
from matchbench.stacks.building import build_program, build_suite, name_home
from matchbench.stacks.launchers import choose_launcher
from matchbench.stacks.placement import Observation, find_mismatch
from matchbench.stacks.processes import MARK, run_launch
from matchbench.stacks.shell import quote_output
from matchbench.stacks.site import Site
from matchbench.stacks.stack import Stack, StackRequest, resolve_stack
from matchbench.stacks.variables import select_tuning

RANKS = 2
LIMIT_SECONDS = 300
INCONCLUSIVE = 3


def _choose_place(stack: Stack, hosts: int) -> Path:
    """A tuning variable can select another transport, and with it another way of matching."""
    key = cache.make_key(sorted(select_tuning(stack.env).items()), hosts)
    return cache.choose_writable(f"{name_home(stack)}/fingerprints") / f"{key}.jsonl"


def fingerprint(arguments: Namespace) -> int:
    stack = resolve_stack(StackRequest(arguments.mpicc))
    launcher = choose_launcher(arguments.launcher, stack)
    launcher.require_program()
    name = build_suite(stack).manifest.fingerprinter
    program = build_program(stack, name)
    layout = Site(arguments.hosts).lay_out(RANKS, threaded=False)
    env = stack.env | launcher.list_controls(layout) | {MARK: uuid.uuid4().hex}
    kept = _choose_place(stack, layout.hosts_used)
    kept.parent.mkdir(parents=True, exist_ok=True)
    # Beside its final place, because rank 0 may run on another host.
    with tempfile.TemporaryDirectory(prefix=".", dir=kept.parent) as scratch:
        records, log = Path(scratch) / "records", Path(scratch) / "log"
        say(f"timing the queues of {stack.version}; that takes up to half a minute")
        words = [*launcher.spell(layout, env, []), str(program), f"--json={records}"]
        run_launch(words, env, None, log, LIMIT_SECONDS)
        found, output = read_success(records), read_text(log)
        if found is None:
            trial.try_launch(launcher, layout, env, [])  # it may be the stack that is at fault
            own = [line for line in output.splitlines() if line.startswith(f"{name}: ")]
            raise DriverError(f"no fingerprint: {quote_output(own[0] if own else output)}")
        run, case = found
        if mismatch := find_mismatch(layout, 1, launcher, Observation.of(run["environment"])):
            raise UnsupportedError(f"wrong placement, so there is no fingerprint: {mismatch}")
        if arguments.json and str(arguments.json) != "-":
            with naming(arguments.json):
                shutil.copyfile(records, arguments.json)
        print(read_text(records) if str(arguments.json) == "-" else printable(output), end="")
        observed = case["observed"]
        if "unknown" in (observed["posted_structure"], observed["unexpected_structure"]):
            return INCONCLUSIVE  # and an earlier, better one stays
        records.replace(kept)
    say(f"kept in {kept}")
    return 0
