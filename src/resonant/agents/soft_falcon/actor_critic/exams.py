"""Keeping a good actor while a later one is worse. On tasks with falls, an actor-critic's play swings for ever."""

import numpy as np

from resonant.agents.soft_falcon.actor_critic.actor import Actor
from resonant.storage.arrays import Arrays, Saved, columns

FIRST = 20_000  # steps before the first exam; until then, the newest actor is nearly always the best
EARLIEST = 4000  # likewise where every episode starts alike, so that a round says much and no good actor need be lost
# The rounds in which a challenger must stay ahead. With the most, one that falls in half its episodes seldom gets
# through. Early on there are fewer, as the newest actor is far more often the better, and should not be kept waiting.
FEWEST_ROUNDS, MOST_ROUNDS, STEPS_PER_ROUND = 2, 4, 40_000
REST, LEAST_REST = 4, 1000  # between exams: so many times as long as a round took, and at least so many steps
EXPIRY = 20_000  # steps for which an incumbent stands once an exam is overdue, as when learning goes on from a log

# Each round is two stages: the incumbent plays in the odd one, and the challenger in the even one.
TRAINING, LAST_STAGE = 0, 2 * MOST_ROUNDS
STATE = np.dtype([("stage", np.int64), ("wait", np.int64), ("tenure", np.int64), ("steps", np.int64), ("lead", float)])


class Exams:
    """Now and then the incumbent and a copy of the actor in training play the same seeds without noise.

    The copy takes over if its total is ahead after every round. It is frozen, so what passes is what was examined.
    """

    def __init__(self, actor: Actor) -> None:
        self._actor = self.incumbent = self._challenger = actor  # the last two are copies, once there is need
        self._state = np.array([(TRAINING, FIRST, 0, 0, 0)], STATE)
        self._now = self._state[0]

    @property
    def examinee(self) -> Actor | None:
        stage = self._now["stage"]
        return None if stage == TRAINING else self.incumbent if stage % 2 else self._challenger

    def note(self, reward: float) -> None:
        now = self._now
        if now["stage"] != TRAINING:
            now["lead"] += -reward if now["stage"] % 2 else reward
            now["steps"] += 1

    def pass_time(self, steps: int) -> None:
        now = self._now
        now["wait"] -= steps
        if now["wait"] < 0 and now["stage"] == TRAINING:
            now["tenure"] += steps
        if now["tenure"] > EXPIRY:
            self.incumbent = self._actor

    def hasten(self) -> None:
        if self.incumbent is self._actor:
            self._now["wait"] = min(self._now["wait"], 0)

    def end_episode(self, is_second_twin: bool, age: int) -> None:
        """Seeds come in pairs, so a round begins after a second twin, and counts if it ends with one."""
        now, rounds = self._now, min(max(age // STEPS_PER_ROUND, FEWEST_ROUNDS), MOST_ROUNDS)
        if now["stage"] == TRAINING:
            now["stage"] = is_second_twin and now["wait"] <= 0
        elif is_second_twin == now["stage"] % 2:
            self.cut()
        elif not is_second_twin:
            if now["stage"] == 1:
                self._challenger = self._actor.copy()
            now["stage"] += 1
        elif self.incumbent is self._actor or (now["lead"] >= 0 and now["stage"] >= 2 * rounds):
            self.incumbent = self._challenger
            self._rest()
        elif now["lead"] < 0:
            self._rest()
        else:
            now["stage"] += 1

    def _rest(self) -> None:
        now = self._now
        now["wait"], now["tenure"] = max(REST * 2 * now["steps"] // now["stage"], LEAST_REST), 0
        self.cut()

    def cut(self) -> None:
        now, self._challenger = self._now, self._actor
        now["stage"], now["steps"], now["lead"] = TRAINING, 0, 0

    def dismiss(self) -> None:
        """The incumbent was chosen for a task that is no longer this one."""
        self.incumbent = self._actor
        self.cut()

    def saved(self) -> dict[str, Saved]:
        is_frozen = self.incumbent is not self._actor
        incumbent = self.incumbent.saved("incumbent") if is_frozen else {}
        challenger = self._challenger.saved("challenger") if self._now["stage"] > 1 else {}
        return {**self._saved_state(), **incumbent, **challenger, "exams.is_frozen": Saved(np.array([is_frozen]))}

    def _saved_state(self) -> dict[str, Saved]:
        counts = dict.fromkeys(("wait", "tenure", "steps"), (-(2.0**53), 2.0**53))
        return columns("exams", self._state, stage=(TRAINING, LAST_STAGE), **counts)

    def restore(self, arrays: Arrays) -> None:
        arrays.fill(self._saved_state())
        if arrays.take("exams.is_frozen", bool, (1,)).item():
            self.incumbent = self._restored("incumbent", arrays)
        if self._now["stage"] > 1:
            self._challenger = self._restored("challenger", arrays)

    def _restored(self, name: str, arrays: Arrays) -> Actor:
        actor = self._actor.copy()
        actor.restore(name, arrays)
        return actor
