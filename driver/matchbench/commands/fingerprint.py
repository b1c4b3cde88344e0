"""The fingerprint subcommand."""

from argparse import Namespace

from matchbench.errors import say
from matchbench.files import naming
from matchbench.profiling import fingerprints, surveys
from matchbench.reporting.verdicts import printable
from matchbench.stacks.launchers import choose_launcher
from matchbench.stacks.site import Site
from matchbench.stacks.stack import StackRequest, resolve_stack

INCONCLUSIVE = 3


def fingerprint(arguments: Namespace) -> int:
    stack = resolve_stack(StackRequest(arguments.mpicc))
    launcher = choose_launcher(arguments.launcher, stack)
    site = Site(arguments.hosts)
    taken = fingerprints.take(launcher, site)
    is_piped = str(arguments.json) == "-"
    if arguments.json and not is_piped:
        with naming(arguments.json):
            arguments.json.write_text(taken.records, encoding="utf-8")
    print(taken.records if is_piped else printable(taken.output), end="")
    if not taken.is_settled:
        return INCONCLUSIVE
    survey = fingerprints.FingerprintSurvey(stack.version)
    say(f"kept in {surveys.keep(survey, launcher, site, taken.conditions, taken.records)}")
    return 0
