"""A designed list with its scores, beside its teacher's and those of random play."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from resonant.evaluation import Evaluation
from resonant.logs.estimate import Estimate
from resonant.rules.rule import Rule
from resonant.rules.rule_list import RuleList
from resonant.search.arena import Arena, Player
from resonant.search.race import common_episodes
from resonant.synthesis.climbing import Candidate
from resonant.synthesis.writing import count_terms, without_unused_lets

CHECK_SECONDS = 10  # linear rules are decided in a fraction of that
MOST_SMALLER = 3  # lists that are scored as alternatives


class DesignedList(RuleList):
    """All of its scores are from the same episodes, which the search never saw. Any that was not measured is None."""

    score: Evaluation | None = None
    teacher_score: Evaluation | None = None
    random_score: Evaluation | None = None  # of random play within the NEVER lines
    agreement: float | None = None  # where nothing could be played: how often it acts as the teacher does
    estimate: Estimate | None = None  # of its return, where it was designed from a log
    terms = 0
    steps = 0  # of the environment, in all
    smaller: Sequence[DesignedList] = ()  # shorter lists that score less, each with its `score`
    stopped_by: BaseException | None = None  # Ctrl-C or the environment's error, if that ended the search

    @classmethod
    def of(cls, candidate: Candidate, is_masked: bool) -> DesignedList:
        """Under a mask, a rule that seems never to decide may be there for when one above it is struck out."""
        policy = without_unused_lets(candidate.policy if is_masked else _without_dead_rules(candidate.policy))
        result = cls(policy.task, policy.rules, policy.vetoes.lines)
        result.terms = count_terms(policy)
        return result

    @property
    def agent_score(self) -> Evaluation | None:
        return self.teacher_score

    @property
    def outline(self) -> str:
        return f"{_counted(len(self), 'rule')}, {_counted(self.terms, 'term')}"


def measure(
    arena: Arena, result: DesignedList, smaller: list[Candidate], teacher: Player | None, random: Player
) -> None:
    """Score the list and those beside it with the steps that are left, and say so in its note."""
    arena.report("measuring on fresh episodes")
    sizes = {candidate.size: candidate for candidate in sorted(smaller, key=lambda each: -each.size)}
    others = [DesignedList.of(candidate, arena.is_masked) for size, candidate in sizes.items() if size][:MOST_SMALLER]
    room = int(arena.limit.steps_left // arena.longest)
    room -= 1 + arena.is_timed  # the list itself comes first, and random play, unless its episodes are short
    others, teacher = others[: max(room - bool(teacher), 0)], teacher if room > 0 else None
    table = common_episodes(arena, [result, *others, random, *([teacher] if teacher else [])])
    if not table[0]:
        result.note = f"{result.outline}. The budget left no room to score it."
        return
    scores = [Evaluation.of(row) for row in table]
    for each, score in zip([result, *others], scores, strict=False):
        each.score, each.note = score, f"{each.outline}: {score}."
    result.smaller, result.random_score = others, scores[1 + len(others)]
    result.teacher_score = scores[-1] if teacher else None
    rivals = [("Its teacher", scores[-1])] * bool(teacher) + [("Random play", scores[1 + len(others)])]
    rivals += [(f"With {each.outline}", score) for each, score in zip(others, scores[1:], strict=False)]
    result.note = _table(result, scores[0], rivals, arena.meter.steps)


def _without_dead_rules(policy: RuleList) -> RuleList:
    """A list that decides in the same way."""
    vetoes, actions = policy.vetoes.lines, policy.task.actions
    if len(policy) == 1 and not (vetoes and actions.is_enumerated):
        return policy
    live = _live_rules(policy)
    if live and live[-1] is policy.rules[-1]:
        return RuleList(policy.task, live, vetoes)
    if live:
        shorter = RuleList(policy.task, [*live[:-1], replace(live[-1], conditions=())], vetoes)
        if not (vetoes and policy.differences(shorter, CHECK_SECONDS)):
            return shorter
    # The ELSE is reached but always forbidden, and so the first allowed action is taken. That is what it should name.
    for action in range(len(actions)) if actions.is_enumerated else ():
        named = RuleList(policy.task, [*live, Rule((), action)], vetoes)
        if named.rules[-1] in _live_rules(named):
            return named
    return policy


def _live_rules(policy: RuleList) -> list[Rule]:
    dead = [id(finding.about) for finding in policy.check(CHECK_SECONDS) if finding.kind == "unreachable"]
    return [rule for rule in policy.rules if id(rule) not in dead]


def _table(result: DesignedList, ours: Evaluation, rivals: list[tuple[str, Evaluation]], steps: int) -> str:
    """On the same episodes, the luck that two players share cancels out of the difference between them."""
    leads = {name: replace(ours, returns=ours.returns - score.returns) for name, score in rivals}
    rows = [(f"This list ({result.outline})", ours.estimate, "")]
    for name, score in rivals:
        gap = replace(ours, returns=leads[name].returns * (1 if leads[name].mean >= 0 else -1))
        words = "the same" if not gap.returns.any() else f"{gap.estimate} {'less' if leads[name].mean >= 0 else 'more'}"
        rows.append((name, score.estimate.partition(" ±")[0], f"({words})"))
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    lines = [f"Mean return over {_counted(len(ours.returns), 'fresh episode')}, after {steps:,} steps in all:"]
    lines += [f"  {name:{widths[0]}}  {score:{widths[1]}}  {gap}".rstrip() for name, score, gap in rows]
    lines.append(f"Its episodes are {ours.outline}.")
    if leads["Random play"].mean <= leads["Random play"].standard_error:
        lines.append("That is no better than random play.")
    return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
