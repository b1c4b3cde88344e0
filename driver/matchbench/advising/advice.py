"""From a profile and a model to a verdict, with its reasons and the lines to try."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from matchbench.advising import estimates
from matchbench.advising.features import find_features
from matchbench.advising.model import LEARNED, Model
from matchbench.profiling.instrument import ENGINE_VARIABLE
from matchbench.profiling.profile import HITS, Communicator, Profile, add_searches

SWITCH, NO_GAIN, ABSTAIN = "switch", "no gain", "abstain"
LINEAR_ENGINES = ["stock", "list"]
MOST_COMMUNICATORS = 8
HINT_LINES = [
    "MPI_Info info;",
    "MPI_Info_create(&info);",
    'MPI_Info_set(info, "mpi_assert_no_any_source", "true");',
    'MPI_Info_set(info, "mpi_assert_no_any_tag", "true");',
    "MPI_Comm_set_info(comm, info);",
    "MPI_Info_free(&info);",
]


@dataclass(frozen=True)
class Vote:
    verdict: str
    reason: str = ""


@dataclass(frozen=True)
class Advice:
    verdict: str
    decided_by: str
    engine: str
    estimated_gain: float | None  # as a share of the run; never measured
    votes: dict[str, Vote]
    hint_candidates: list[str]
    wildcard_users: list[str]


def _vote_on_gain(gain: float, how: str) -> Vote:
    verdict = SWITCH if gain >= estimates.WORTHWHILE else NO_GAIN
    return Vote(verdict, f"saves about {max(gain, 0):.1%}, {how}")


def _ask_classifiers(profile: Profile, model: Model) -> dict[str, Vote]:
    features = find_features(profile)
    why_not = ""
    if profile.engine_in_effect not in LINEAR_ENGINES:
        why_not = f"it was trained on linear searches, not on {profile.engine_in_effect}"
    elif unseen := model.classifiers.list_unseen(features):
        why_not = f"outside its training runs in {', '.join(unseen)}"
    if why_not:
        return dict.fromkeys(LEARNED, Vote(ABSTAIN, why_not))
    said = model.classifiers.predict(features)
    return {name: Vote(SWITCH if said[name] else NO_GAIN) for name in LEARNED}


def _sort_by_wildcards(profile: Profile) -> tuple[list[str], list[str]]:
    """Ranks can reach one communicator from different lines, and so know it by different labels."""

    def describe(row: Communicator) -> tuple[int, int]:
        return row.size, row.id if profile.source == "probe" else 0  # PMPI's ids are local

    # Each process's labels, and those of its communicators that saw a wildcard.
    views = [
        (
            {row.label for row in process.communicators},
            [row for row in process.communicators if row.any_source or row.any_tag],
        )
        for process in profile.processes
    ]
    wild = {row.label for _, rows in views for row in rows}
    tame = []
    for label, members in profile.group_communicators().items():
        aliases = {describe(row) for known, rows in views if label not in known for row in rows}
        receives = any(row.receives or row.probes for row in members)
        if receives and label not in wild and not aliases & set(map(describe, members)):
            tame.append(label)
    return tame, sorted(wild)


def advise(profile: Profile, model: Model, replay_gains: dict[str, float]) -> Advice:
    tame, wild = _sort_by_wildcards(profile)
    engine = estimates.choose_engine(replay_gains)
    if profile.source != "probe":
        return Advice(ABSTAIN, "", engine, None, {}, tame, wild)

    gain = estimates.estimate_from_search_time(profile)
    votes = _ask_classifiers(profile, model)
    votes["search-time"] = _vote_on_gain(gain, "from the time in searches")
    votes["replay"] = Vote(ABSTAIN, "it needs matchbench profile --trace")
    if replay_gains:
        gain = replay_gains[engine]
        votes["replay"] = _vote_on_gain(gain, "from a replay of the worst rank")
    votes = {name: votes[name] for name in model.ranking}
    leader = next(name for name, vote in votes.items() if vote.verdict != ABSTAIN)
    return Advice(votes[leader].verdict, leader, engine, max(gain, 0), votes, tame, wild)


def set_engine(words: Sequence[str], old: str, new: str) -> list[str]:
    """Where the command itself names the engine, a variable would not change it."""
    flags = ["--engine", "pml_ob1_match_engine"]
    joined = {f"{name}={old}": f"{name}={new}" for name in ("--engine", ENGINE_VARIABLE)}
    return [
        new if word == old and before in flags else joined.get(word, word)
        for before, word in zip(["", *words], words, strict=False)
    ]


def _list_names(names: list[str]) -> Iterator[str]:
    yield from (f"  {name}" for name in names[:MOST_COMMUNICATORS])
    if len(names) > MOST_COMMUNICATORS:
        yield f"  and {len(names) - MOST_COMMUNICATORS} more, which --json lists"


def state_verdict(profile: Profile, advice: Advice) -> str:
    if advice.estimated_gain is None:
        most = max((row.most_open_receives or 0 for row in profile.rows), default=0)
        return (
            "Advice: abstain. Without the probe, nothing here says how deep the searches were. At "
            f"most {most:,} of the program's receives were open on one communicator."
        )
    worst = profile.worst
    hits = add_searches(worst.communicators, HITS)
    seen = (
        f"Rank {worst.rank}, the worst, spent {worst.share:.1%} of its run searching, and examined "
        f"{hits.items / max(hits.count, 1):,.1f} entries for each hit (measured)."
    )
    saving = f"about {advice.estimated_gain:.0%} of the run time (estimated)"
    if advice.verdict == SWITCH:
        return f"Advice: switch to the {advice.engine} engine, to save {saving}. {seen}"
    return f"Advice: no gain. Another engine would save {saving}; 5% counts as a gain. {seen}"


def explain(profile: Profile, model: Model, advice: Advice, probe_script: str) -> Iterator[str]:
    yield state_verdict(profile, advice)
    if advice.votes:
        yield f"\nPredictors, by their accuracy on held-out programs ({model.trained_on}):"
    for name, vote in advice.votes.items():
        remarks = [vote.reason] if vote.reason else []
        if name == advice.decided_by:
            remarks.append("decides")
        score = f"{name:12}{model.accuracy[name]:5.0%}"
        yield f"  {score}  {vote.verdict:9}{'; '.join(remarks)}".rstrip()
    if advice.verdict == SWITCH:
        command = set_engine(profile.command, profile.engine_in_effect, advice.engine)
        yield "\nTry:"
        yield f"  cd {shlex.quote(profile.directory)}"
        if probe_script:
            yield f"  . {shlex.quote(probe_script)}"
        yield f"  {ENGINE_VARIABLE}={advice.engine} {shlex.join(command)}"
    if advice.wildcard_users:
        yield "\nThese communicators used a wildcard, and must not get both hints:"
        yield from _list_names(advice.wildcard_users)
    if advice.hint_candidates:
        yield "\nThese used no wildcard in this run. Other inputs may, so check the source:"
        yield from _list_names(advice.hint_candidates)
        yield f"They are candidates for the hints, which {ENGINE_VARIABLE}=hash needs:"
        yield from (f"  {line}" for line in HINT_LINES)
