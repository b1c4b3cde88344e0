"""One model of a profile, which every check reads. It works out each part when first asked."""

import math
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from matchbench.advising.findings import WORTHWHILE
from matchbench.advising.offers import Offers, find_offers
from matchbench.analysis.card import asks_for_card
from matchbench.errors import DriverError, InputError, UnsupportedError
from matchbench.instruments.interface import STOCK_ENGINE
from matchbench.profiling import accounts, cards, surveys
from matchbench.profiling.activity import Activity
from matchbench.profiling.backlog import Backlog, find_backlog
from matchbench.profiling.code_map import CodeMap, CodeSurvey, read_code_map
from matchbench.profiling.conditions import Conditions, read_job_conditions
from matchbench.profiling.fingerprints import FingerprintSurvey
from matchbench.profiling.folder import OUTPUT
from matchbench.profiling.functions import Usage, list_functions
from matchbench.profiling.output import read_telling_lines
from matchbench.profiling.places import PlaceFinder
from matchbench.profiling.profile import Profile
from matchbench.profiling.setups import find_stack
from matchbench.profiling.simulation import Replays, list_jobs
from matchbench.profiling.structures import Matching, find_known_queue, read_fingerprint
from matchbench.profiling.thread_rates import ThreadRates, ThreadSurvey, read_thread_rates
from matchbench.stacks.building import CALL_REPLAYER, build_helper
from matchbench.stacks.stack import Stack
from matchbench.stacks.stopping import StoppedError

MOST_UNSEEN = WORTHWHILE / 2  # of the run
MATCH_MODE = "FI_CXI_RX_MATCH_MODE"


class Subject:
    def __init__(
        self, profile: Profile, folder: Path, simulates: bool = False, log: Path | None = None
    ) -> None:
        """With `simulates`, the time in matching comes from the call trace, and is not measured.

        `log` holds the job's output, in place of the lines of it that the profile has kept.
        """
        self._log = log
        self.profile, self.folder, self.simulates = profile, folder, simulates
        self.conditions: Conditions = read_job_conditions(profile, folder)
        self.fingerprint = FingerprintSurvey(profile.library, profile.was_probed)
        surveys.refuse_misfit(self.fingerprint, folder, self.conditions)
        self.why_no_code_map = self.why_no_replays = ""

    @cached_property
    def activity(self) -> Activity | None:
        has_times = any(process.timing for process in self.profile.processes)
        return Activity(self.profile, self.folder) if has_times else None

    @cached_property
    def backlog(self) -> Backlog | None:
        return find_backlog(self.profile, self.activity)

    @cached_property
    def output(self) -> str:
        """The lines of the job's output that tell of a card or an error."""
        path = self._log or self.folder / OUTPUT
        return read_telling_lines(path) if self._log or path.exists() else ""

    @cached_property
    def card_account(self) -> cards.CardAccount | None:
        return cards.draw_up_account(self.activity, self.output)

    @cached_property
    def code_map(self) -> CodeMap | None:
        profile = self.profile
        survey = CodeSurvey("multiple" if profile.allows_threads else "single", profile.was_probed)
        try:
            return read_code_map(surveys.provide(survey, profile, self.folder))
        except (InputError, StoppedError):
            raise
        except DriverError as error:
            self.why_no_code_map = str(error)
            return None

    @cached_property
    def accounts(self) -> accounts.Accounts | None:
        if self.activity is None:
            return None
        builds = {int(build, 16) for build in self.conditions.builds.values()}
        return accounts.draw_up(self.activity, self.code_map, self.profile.was_probed, builds)

    @cached_property
    def functions(self) -> list[Usage]:
        return list_functions(self.activity) if self.activity else []

    @cached_property
    def worst(self) -> int:
        """Among the activity's processes: by matching and locks, or else by all of MPI."""
        assert self.accounts is not None
        parts = self.accounts.parts
        costs = sum(parts[n].shares for n in (accounts.MATCHING, accounts.LOCKS) if n in parts)
        costs = np.where(np.asarray(costs) >= WORTHWHILE / 5, costs, 0)
        return int(np.argmax(costs if costs.any() else -parts[accounts.OUTSIDE].shares))

    def is_surely_costly(self, share: float, deviation: float) -> bool:
        """The worst of many ranks is also the one with the most luck in its samples."""
        deviations = max(2, math.sqrt(2 * math.log(len(self.profile.processes))))
        return share >= WORTHWHILE and share - deviations * deviation >= WORTHWHILE / 2

    def list_gaps_in_samples(self) -> Iterator[str]:
        """Why the samples do not cover the whole run."""
        if self.activity is None or self.accounts is None:
            yield "the profile has no samples; record it again"
            return
        if lacking := len(self.profile.processes) - len(self.activity.processes):
            yield f"{lacking} of the processes left no samples"
        if not self.conditions.builds:
            yield "the profile does not say which builds of MPI's libraries the job had"
        if self.code_map is None:
            yield f"the samples cannot be read without a map of MPI's code: {self.why_no_code_map}"
        if self.activity.has_lost_records.any():
            yield "the disk had no room for some of the samples"
        if (unseen := self.accounts.unseen.max()) >= MOST_UNSEEN:
            yield f"the sampler's signal could not arrive during {unseen:.0%} of a rank's run"

    @cached_property
    def hosts(self) -> int:
        return len({process.host for process in self.profile.processes})

    @property
    def card(self) -> str:
        """The one that may have matched messages, which no probe or sample would show."""
        variables = self.conditions.transport
        if asks_for_card(variables):
            return "the card that UCX was asked to use"
        is_used = (
            self.conditions.card and self.hosts > 1 and variables.get(MATCH_MODE) != "software"
        )
        return f"the {self.conditions.card} card" if is_used else ""

    @cached_property
    def any_stack(self) -> Stack:
        """A profile may be read on another machine, where any MPI can build what replays it."""
        mpicc = self.profile.mpicc
        return find_stack([], mpicc if os.access(mpicc, os.X_OK) else None)

    def _find_matching(self) -> Matching:
        profile, engine = self.profile, self.profile.engine_in_effect
        known = find_known_queue(profile.pml, engine)
        if profile.was_probed and not self.simulates:  # then only the numbers of entries matter
            if known is None:
                raise UnsupportedError(f"there is no model of the {engine} engine")
            return Matching(known, known)
        matching = read_fingerprint(surveys.provide(self.fingerprint, profile, self.folder))
        is_other = known is None or known.structure != matching.posted.structure
        if profile.was_probed and engine != STOCK_ENGINE and is_other:
            raise UnsupportedError(f"the fingerprint is not that of the {engine} engine, which ran")
        return matching

    @cached_property
    def replays(self) -> Replays | None:
        try:
            list_jobs(self.profile)
            matching = self._find_matching()
        except UnsupportedError as error:
            self.why_no_replays = str(error)
            return None
        replayer = build_helper(self.any_stack, CALL_REPLAYER)
        return Replays(self.profile, self.folder, replayer, matching)

    @cached_property
    def traced_places(self) -> PlaceFinder:
        calls = next(process.calls for process in self.profile.processes if process.calls)
        return PlaceFinder(self.folder / calls.path)

    @cached_property
    def offers(self) -> Offers:
        return find_offers(self.profile, self.folder)

    def measure_thread_rates(self, threads: int) -> ThreadRates:
        """Raises UnsupportedError where this MPI cannot be run here."""
        survey = ThreadSurvey(threads, len(self.profile.processes) > 1)
        return read_thread_rates(surveys.provide(survey, self.profile, self.folder))
