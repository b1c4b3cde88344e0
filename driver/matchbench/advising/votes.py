"""The predictors' votes on whether another engine would gain, for a profile from a probe."""

from dataclasses import dataclass

from matchbench.advising import estimates
from matchbench.advising.features import find_features
from matchbench.advising.findings import ABSTAIN, NO_GAIN, SWITCH, WORTHWHILE
from matchbench.advising.model import LEARNED, Model
from matchbench.advising.subject import Subject
from matchbench.instruments.interface import find_probe_with_every_engine
from matchbench.profiling.profile import Profile

LINEAR_ENGINES = ["stock", "list"]


@dataclass(frozen=True)
class Vote:
    verdict: str
    reason: str = ""


def _vote_on_gain(gain: float, how: str) -> Vote:
    verdict = SWITCH if gain >= WORTHWHILE else NO_GAIN
    return Vote(verdict, f"saves about {max(gain, 0):.1%}, {how}")


def _ask_classifiers(profile: Profile, model: Model) -> dict[str, Vote]:
    features, modelled_pml = find_features(profile), find_probe_with_every_engine().pml
    why_not = ""
    if profile.pml != modelled_pml:
        why_not = f"it was trained under pml {modelled_pml}, not {profile.pml}"
    elif profile.engine_in_effect not in LINEAR_ENGINES:
        why_not = f"it was trained on linear searches, not on {profile.engine_in_effect}"
    elif unseen := model.classifiers.list_unseen(features):
        why_not = f"outside its training runs in {', '.join(unseen)}"
    if why_not:
        return dict.fromkeys(LEARNED, Vote(ABSTAIN, why_not))
    said = model.classifiers.predict(features)
    return {name: Vote(SWITCH if said[name] else NO_GAIN) for name in LEARNED}


def gather_votes(subject: Subject, model: Model) -> dict[str, Vote]:
    """The most accurate predictor comes first. None of them decides the verdict."""
    profile = subject.profile
    if not profile.was_probed:
        return {}
    votes, modelled_pml = _ask_classifiers(profile, model), find_probe_with_every_engine().pml
    gain = estimates.estimate_from_search_time(profile)
    votes["search-time"] = _vote_on_gain(gain, "from the time in searches")
    if profile.pml != modelled_pml:
        votes["replay"] = Vote(ABSTAIN, f"its replay is of pml {modelled_pml}'s engines")
    elif not profile.worst.trace:
        votes["replay"] = Vote(ABSTAIN, "it needs matchbench profile --trace")
    else:
        replayer = estimates.build_replayer(subject.any_stack)
        gain = estimates.estimate_from_replay(profile, subject.folder, replayer)
        votes["replay"] = _vote_on_gain(gain, "from a replay of the worst rank")
    return {name: votes[name] for name in model.ranking}
