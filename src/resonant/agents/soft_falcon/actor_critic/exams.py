"""Keeping a good actor while a later one is worse. On tasks with falls, an actor-critic's play swings for ever."""

import numpy as np

from resonant.agents.soft_falcon.actor_critic.actor import Actor
from resonant.storage.arrays import Arrays, Saved, columns

FIRST = 20_000  # steps before the first exam; until then, the newest actor is nearly always the best
REST, LEAST_REST = 4, 1000  # between exams: so many times as long as the last took, and at least so many steps
EXPIRY = 20_000  # steps for which an incumbent stands without an exam, as when learning goes on from a log

TRAINING, DEFENDING, CHALLENGING = range(3)
STATE = np.dtype([("stage", np.int64), ("wait", np.int64), ("tenure", np.int64), ("steps", np.int64), ("lead", float)])


class Exams:
    """Now and then the incumbent and the actor in training play one seed without noise, and the better one decides."""

    def __init__(self, actor: Actor) -> None:
        self._actor = self.incumbent = actor  # a frozen copy, once there has been an exam
        self._state = np.array([(TRAINING, FIRST, 0, 0, 0)], STATE)
        self._now = self._state[0]

    @property
    def examinee(self) -> Actor | None:
        stage = self._now["stage"]
        return None if stage == TRAINING else self.incumbent if stage == DEFENDING else self._actor

    def note(self, reward: float) -> None:
        now = self._now
        if now["stage"] != TRAINING:
            now["lead"] += reward if now["stage"] == CHALLENGING else -reward
            now["steps"] += 1

    def pass_time(self, steps: int) -> None:
        self._now["wait"] -= steps
        self._now["tenure"] += steps
        if self._now["tenure"] > EXPIRY:
            self.incumbent = self._actor

    def end_episode(self, is_second_twin: bool) -> None:
        """Seeds come in pairs, so an exam begins after a second twin, and counts if it ends with one."""
        now = self._now
        if now["stage"] == DEFENDING and not is_second_twin:
            now["stage"] = CHALLENGING
        elif now["stage"] == CHALLENGING and is_second_twin:
            if now["lead"] >= 0 or self.incumbent is self._actor:
                self.incumbent = self._actor.copy()
            self._state[0] = TRAINING, max(REST * now["steps"], LEAST_REST), 0, 0, 0
        else:
            now["stage"], now["steps"], now["lead"] = (
                DEFENDING if is_second_twin and now["wait"] <= 0 else TRAINING,
                0,
                0,
            )

    def cut(self) -> None:
        self._now["stage"] = TRAINING

    def dismiss(self) -> None:
        """The incumbent was chosen for a task that is no longer this one."""
        self.incumbent = self._actor
        self.cut()

    def saved(self) -> dict[str, Saved]:
        is_frozen = self.incumbent is not self._actor
        incumbent = self.incumbent.saved("incumbent") if is_frozen else {}
        return {**self._saved_state(), **incumbent, "exams.is_frozen": Saved(np.array([is_frozen]))}

    def _saved_state(self) -> dict[str, Saved]:
        counts = dict.fromkeys(("wait", "tenure", "steps"), (-(2.0**53), 2.0**53))
        return columns("exams", self._state, stage=(TRAINING, CHALLENGING), **counts)

    def restore(self, arrays: Arrays) -> None:
        arrays.fill(self._saved_state())
        if arrays.take("exams.is_frozen", bool, (1,)).item():
            self.incumbent = self._actor.copy()
            self.incumbent.restore("incumbent", arrays)
