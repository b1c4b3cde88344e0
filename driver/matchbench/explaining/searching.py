"""Searches for the fewest settings that mend one loss. Its choice has to be confirmed."""

from collections.abc import Sequence
from dataclasses import dataclass

from matchbench.errors import say
from matchbench.explaining.trials import NEW, Change, Laboratory, Loss

LAUNCHES = 3
AT_ONCE = 6  # jobs that take turns, beside the new side's own
ENOUGH = 0.6  # of the loss
NEARLY_ALL = 0.8  # of what a larger change wins back
MOST_SUSPECTS = 3


@dataclass
class Search:
    laboratory: Laboratory
    loss: Loss
    tries: int = 0

    def measure(self, changes: Sequence[Change]) -> list[float | None]:
        """The share that each wins back. None where its launches failed."""
        shares: list[float | None] = []
        for start in range(0, len(changes), AT_ONCE):
            named = {
                f"try-{at}": change for at, change in enumerate(changes[start : start + AT_ONCE])
            }
            outcome = self.laboratory.run("try", {NEW: {}, **named}, self.loss.places, LAUNCHES)
            shares += [outcome.find_share(self.loss, name) for name in named]
        self.tries += len(changes)
        return shares

    def _narrow(self, suspects: Change, kept: Change, whole: float) -> Change:
        """The fewest of the suspects that, beside `kept`, win back nearly as much as all."""
        if len(suspects) == 1:
            return dict(suspects)
        say(f"  narrowing down {len(suspects)} settings")
        first, second = _halve(suspects)
        shares = [share or 0 for share in self.measure([{**kept, **first}, {**kept, **second}])]
        if max(shares) >= NEARLY_ALL * min(whole, 1):
            return self._narrow(first if shares[0] >= shares[1] else second, kept, whole)
        needed = self._narrow(first, {**kept, **second}, whole)
        return {**needed, **self._narrow(second, {**kept, **needed}, whole)}

    def _prune(self, change: Change, whole: float) -> Change:
        """Noise can make the halving keep a setting that does nothing."""
        for name in list(change):
            rest = {key: value for key, value in change.items() if key != name}
            if rest and (self.measure([rest])[0] or 0) >= NEARLY_ALL * min(whole, 1):
                change = rest
        return change

    def search_among(self, reverted: Change) -> Change | None:
        """Where reverting all makes the launches fail, one half may still run and mend it."""
        if not reverted:
            return None
        say(f"  reverting {len(reverted)} of the settings that differ")
        (share,) = self.measure([reverted])
        if share is None and len(reverted) > 1:
            return next(filter(None, map(self.search_among, _halve(reverted))), None)
        if share is None or share < ENOUGH:
            return None
        return self._prune(self._narrow(reverted, {}, share), share)

    def rank(self, changes: Sequence[Change]) -> list[Change]:
        """The few that seem to mend it, the best first."""
        say(f"  trying {len(changes)} settings that govern such a point")
        shares = [share or 0 for share in self.measure(changes)]
        best = sorted(range(len(changes)), key=lambda at: -shares[at])[:MOST_SUSPECTS]
        return [changes[at] for at in best if shares[at] >= ENOUGH]


def _halve(change: Change) -> tuple[Change, Change]:
    items = list(change.items())
    return dict(items[: len(items) // 2]), dict(items[len(items) // 2 :])
