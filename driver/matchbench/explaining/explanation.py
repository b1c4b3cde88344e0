"""Takes the losses in turn: finds a cure, confirms it on fresh launches, and sees what it costs."""

from dataclasses import dataclass, field, replace

from matchbench.analysis.comparison import compare_variants
from matchbench.analysis.rows import Row
from matchbench.analysis.settings import Difference
from matchbench.errors import DriverError, say
from matchbench.explaining import candidates, locating
from matchbench.explaining.searching import ENOUGH, LAUNCHES, Search
from matchbench.explaining.trials import (
    FAILED,
    NEW,
    OLD,
    Change,
    Laboratory,
    Loss,
    OutOfBudgetError,
    find_recovered,
    list_harms,
    list_places,
)
from matchbench.reading.settings import Settings
from matchbench.running.study import MAX_LAUNCHES
from matchbench.stacks.stopping import StoppedError

CURED = "cured"
CONFIRMING_LAUNCHES = 10
# On fresh launches a cure must win back half, and surely more than nothing.
LEAST_RECOVERED = 0.5


@dataclass(frozen=True)
class Recovery:
    """The share of one loss that a cure wins back, with its interval."""

    loss: Loss
    share: float
    low: float
    high: float


@dataclass(frozen=True)
class Cure:
    variables: Change
    causes: list[Difference]  # that it reverts
    recoveries: list[Recovery]  # the first is of the loss that it was found for


@dataclass(frozen=True)
class Mystery:
    losses: list[Loss]
    tries: int
    recurs: bool = True  # on fresh launches
    rival: Change | None = None  # a cure that would undo an earlier one
    preload: locating.Place | None = None  # that is to blame
    places: list[locating.Place] = field(default_factory=list)
    why_no_places: str = ""
    commands: list[str] = field(default_factory=list)  # that show the first loss, on each side


@dataclass
class Explanation:
    cures: list[Cure] = field(default_factory=list)
    mysteries: list[Mystery] = field(default_factory=list)
    open_losses: list[Loss] = field(default_factory=list)  # for which the budget did not last
    # Of all the cures together, against the new side. None until the whole study has run so.
    side_effects: list[Row] | None = None
    undecided: int = 0  # figures of that run

    @property
    def variables(self) -> Change:
        return {name: value for cure in self.cures for name, value in cure.variables.items()}

    @property
    def status(self) -> int:
        if self.open_losses or (self.cures and self.side_effects is None):
            return 3
        return 1 if self.mysteries else 0


@dataclass
class Explainer:
    laboratory: Laboratory
    old: Settings
    new: Settings
    known: set[str]  # the variables that the new side's libraries read

    def _confirm(self, change: Change, losses: list[Loss]) -> list[Recovery]:
        """The losses that it mends, if it mends the first. They are measured afresh too."""
        say("  confirming on fresh launches")
        sides = {OLD: None, NEW: {}, CURED: change}
        outcome = self.laboratory.run("confirm", sides, list_places(losses), CONFIRMING_LAUNCHES)
        if outcome.has_failed(CURED) and not outcome.has_failed(NEW):
            say("  a launch fails or hangs with that, so it is no cure")
            return []
        recoveries = []
        for loss in losses:
            lost, gained = outcome.judge(loss, OLD, NEW), outcome.judge(loss, NEW, CURED)
            if lost and gained and list_harms(lost)[0] > 0:
                high, low = (find_recovered(lost, harm) for harm in list_harms(gained))
                share = find_recovered(lost, gained.harm)
                if share >= LEAST_RECOVERED and low > 0:
                    recoveries.append(Recovery(loss, share, low, high))
        return recoveries if recoveries and recoveries[0].loss is losses[0] else []

    def _make_cure(self, change: Change | None, losses: list[Loss]) -> Cure | None:
        if not change or not (recoveries := self._confirm(change, losses)):
            return None
        differences = candidates.list_revertible(self.old, self.new)
        causes = [
            each for each in differences if candidates.revert([each]).items() <= change.items()
        ]
        return Cure(change, causes, recoveries)

    def _blame_preload(self, search: Search, losses: list[Loss]) -> Mystery | None:
        """A setting might hide what a preloaded library costs, and would then take its blame."""
        for name, change in candidates.list_unloadings(self.old, self.new).items():
            say(f"  trying it without {name}")
            (share,) = search.measure([change])
            if (share or 0) >= ENOUGH / 2 and (recoveries := self._confirm(change, losses)):
                place = locating.Place(name, "", recoveries[0].share, "measured")
                return Mystery([each.loss for each in recoveries], search.tries, preload=place)
        return None

    def _find_cure(self, search: Search, losses: list[Loss]) -> Cure | None:
        for reversion in candidates.list_reversions(self.old, self.new):
            if cure := self._make_cure(search.search_among(reversion), losses):
                return cure
        knobs = candidates.list_knobs(search.loss.row.point.label, self.new, self.known)
        cures = (self._make_cure(change, losses) for change in search.rank(knobs))
        return next(filter(None, cures), None)

    def _list_alike(self, losses: list[Loss]) -> list[Loss]:
        """The other losses of the first one's program, unless reverting may mend them."""
        first, *others = losses
        alike = [each for each in others if each.row.point.benchmark == first.row.point.benchmark]
        reversions = candidates.list_reversions(self.old, self.new)
        named = {f"try-{at}": change for at, change in enumerate(reversions)}
        if not alike or not named:
            return alike
        outcome = self.laboratory.run("try", {NEW: {}, **named}, list_places(alike), LAUNCHES)
        shares = ([outcome.find_share(loss, name) for name in named] for loss in alike)
        return [
            loss
            for loss, own in zip(alike, shares, strict=True)
            if all(share is not None and share < ENOUGH for share in own)
        ]

    def _give_up(self, search: Search, losses: list[Loss]) -> Mystery:
        say("  measuring the loss again")
        sides: dict[str, Change | None] = {OLD: None, NEW: {}}
        outcome = self.laboratory.run("confirm", sides, search.loss.places, CONFIRMING_LAUNCHES)
        lost = outcome.judge(search.loss, OLD, NEW)
        if lost is None or list_harms(lost)[0] <= 0:
            return Mystery([search.loss], search.tries, recurs=False)
        return Mystery([search.loss, *self._list_alike(losses)], search.tries)

    def _locate(self, mystery: Mystery) -> Mystery:
        laboratory, place = self.laboratory, mystery.losses[0].places[0]
        sides = laboratory.job.variants
        commands = [locating.spell_command(laboratory, side, place) for side in sides]
        say("  sampling it on both sides")
        try:
            return replace(mystery, commands=commands, places=locating.locate(laboratory, place))
        except StoppedError:
            raise
        except DriverError as error:
            return replace(mystery, commands=commands, why_no_places=str(error))

    def _explain_first(self, losses: list[Loss], explanation: Explanation) -> list[Loss]:
        """Gives the losses that it has dealt with."""
        say(f"looking into {losses[0].row.name}; losses left: {len(losses)}")
        search = Search(self.laboratory, losses[0])
        mystery = self._blame_preload(search, losses)
        if not mystery and (cure := self._find_cure(search, losses)):
            mended = [recovery.loss for recovery in cure.recoveries]
            if all(explanation.variables.get(n, v) == v for n, v in cure.variables.items()):
                explanation.cures.append(cure)
            else:
                explanation.mysteries.append(Mystery(mended, search.tries, rival=cure.variables))
            return mended
        mystery = mystery or self._give_up(search, losses)
        explanation.mysteries.append(self._locate(mystery) if mystery.recurs else mystery)
        return mystery.losses

    def _find_side_effects(self, explanation: Explanation) -> None:
        laboratory, study = self.laboratory, self.laboratory.job.study
        say("running the whole study with the cure")
        # Half, so that a run which has nothing else left to do gets to its end.
        budget = min(study.budget, laboratory.budget / 2) if study.budget else None
        sides = {NEW: {}, CURED: explanation.variables}
        launches = MAX_LAUNCHES if study.budget else study.launches
        outcome = laboratory.run("gate", sides, laboratory.job.points, launches, budget)
        if all(map(outcome.launches.get, sides)):
            (comparison,) = compare_variants(outcome.launches, laboratory.tolerance)
            rows = comparison.all_rows
            explanation.side_effects = [r for r in rows if r.verdict in ("regression", *FAILED)]
            undecided = sum(row.verdict in ("inconclusive", "missing") for row in rows)
            measured = {row.point.key for row in rows if row.point.runs}
            explanation.undecided = undecided + max(len(laboratory.job.points) - len(measured), 0)

    def explain(self, losses: list[Loss]) -> Explanation:
        explanation = Explanation()
        try:
            while losses:
                done = set(map(id, self._explain_first(losses, explanation)))
                losses = [loss for loss in losses if id(loss) not in done]
            if explanation.cures:
                self._find_side_effects(explanation)
        except OutOfBudgetError:
            explanation.open_losses = losses
        return explanation
