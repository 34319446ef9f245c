"""When the actor and the critic learn, how they explore, and the horizon and units that they work in."""

from functools import cache
from math import sqrt

import numpy as np
from threadpoolctl import ThreadpoolController

from resonant.agents.soft_falcon.actor_critic import outputs, updates
from resonant.agents.soft_falcon.actor_critic.actor import Actor
from resonant.agents.soft_falcon.actor_critic.batches import STATUS, new_batch
from resonant.agents.soft_falcon.actor_critic.episodes import Episodes
from resonant.agents.soft_falcon.actor_critic.exams import EARLIEST, Exams
from resonant.agents.soft_falcon.actor_critic.exploration import Exploration, generator
from resonant.agents.soft_falcon.settings import SoftFalconSettings
from resonant.compiled import Pinned, uniform
from resonant.experience.replay_buffer import ACTED, TERMINATED, ReplayBuffer
from resonant.experience.transitions import Transition
from resonant.networks.mixture import Inputs, Mixture
from resonant.networks.mixture.passes import CHOICE, forward
from resonant.rules.limits import Limits
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays, Saved, columns

FIELDS, CATEGORIES = 16, 4  # of the critic: many small fields generalise in many dimensions, as one large one does not
# Every fourth field's categories divide only the actions. Otherwise the states take them all, nothing bends with the
# action, and an actor with many parts is drawn to its limits.
ACTION_FIELDS, ACTION_SPREAD = (
    slice(None, None, 4),
    2.0,
)  # the latter makes up for an action's deviation of about a half
LAW_RATE = 12 / FIELDS  # the fields' steps add up
RIDGE = 0.02  # lets the critic resolve an action's departure from the actor's, which is all that noise varies
MOST_WEIGHTS = 2**23  # in either network, which is kept five times over: 160 MB

WARM_UP, PERIOD = 256, 16  # steps before the first rehearsal, and between later ones
YOUTH, EAGERNESS = 5000, 3.0  # for about that many steps, there are this many times more updates
MATURITY, LEAST_PACE = 60_000, 0.15  # the pace has halved after that many steps, and never falls below this
SURVEY, SAMPLE = 2000, 1000  # the most steps between surveys of the memory, and the rows that one looks at
HORIZONS = 30, 100  # in steps: an episode's length, within these. Longer ones drown what an action does.
FAR_HORIZONS = 30, 200  # where episodes end before their time, as a fall may be long in coming
HORIZON_GROWTH = 0.01  # for each step, from 10: near effects are learnt first, and far ones build on them
TOLERANCES, TOLERANCE_GROWTH = (0.2, 1.0), 0.0015  # for each step of an episode: slow tasks need the longest returns
FAILURE = 2.0  # where steps cost, failing is taken to cost at least this many times as much as going on

_rehearse, _thread_pools = Pinned(updates.rehearse), cache(ThreadpoolController)


class ActorCritic:
    def __init__(self, task: Task, settings: SoftFalconSettings, buffer: ReplayBuffer, stream: np.ndarray) -> None:
        self.check_size(task, settings)
        self._settings, self._stream = settings, stream
        self.outputs = outputs.output_table(task.actions)
        self.actor = Actor(task.variables, len(self.outputs), settings.max_laws, settings.vigilance)
        inputs = len(self.actor.inputs) + 1 + len(self.outputs)
        self._critic = Mixture(FIELDS, CATEGORIES, 1, inputs, LAW_RATE)
        self.episodes = Episodes(task, buffer)
        self._status = np.zeros(1, STATUS)
        self._status["discount"], self._status["pace"] = 0.9, 1
        self.exploration = Exploration(task, self.actor, self.outputs, stream)
        self.exams = Exams(self.actor)
        self._age, self._survey_at = 0, WARM_UP  # in steps learnt from
        self._prepare()

    @staticmethod
    def check_size(task: Task, settings: SoftFalconSettings) -> None:
        inputs, count = len(Inputs(task.variables)), len(outputs.output_table(task.actions))
        if max(settings.max_laws * (1 + count) * inputs, 2 * FIELDS * CATEGORIES * (inputs + count)) > MOST_WEIGHTS:
            raise ValueError(
                f"{inputs:,} inputs by {count:,} outputs (a category takes one for each of its values) are too many "
                "to learn; use fewer of either, or a smaller max_laws"
            )

    def _prepare(self) -> None:
        self._batch = new_batch(self._critic.weights.online.shape[-1])
        self._scores = np.flatnonzero(self.outputs["size"]) - len(self.outputs)  # among the critic's inputs
        # With no say in the choices, a category's values enter Q linearly, so that their slopes are exact differences.
        self._critic.rates[:, :, CHOICE, self._scores] = 0
        if len(self._scores) < len(self.outputs):
            self._critic.rates[ACTION_FIELDS, :, CHOICE, 1 : -len(self.outputs)] = 0

    def __len__(self) -> int:
        return len(self.exams.incumbent)

    @property
    def discount(self) -> float:
        return float(self._status[0]["discount"])

    # Acting

    def choose(self, state: np.ndarray, allowed: Limits) -> np.ndarray:
        if examinee := self.exams.examinee:
            return self._greedy(examinee, state, allowed)
        return self.exploration.choose(state, allowed)

    def _greedy(self, actor: Actor, state: np.ndarray, allowed: Limits) -> np.ndarray:
        tables = actor.network.weights.averaged, actor.inputs.table, self.outputs
        return outputs.wish(*tables, state, *allowed, 0.0, 0.0, self._stream)

    def decide(self, state: np.ndarray, allowed: Limits, draw: float) -> np.ndarray:
        if draw >= 0:
            return self.decide_many(state[None], Limits(*(each[None] for each in allowed)), np.array([draw]))[0]
        return self._greedy(self.exams.incumbent, state, allowed)

    def decide_many(self, states: np.ndarray, allowed: Limits, draws: np.ndarray) -> np.ndarray:
        weights, inputs = self.exams.incumbent.network.weights.averaged, self.exams.incumbent.inputs.table
        states, low, high, flags = map(np.ascontiguousarray, (states, *allowed))
        return outputs.wishes(weights, inputs, self.outputs, states, low, high, flags, draws, self.exploration.chance)

    def critic_values(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The discounted return expected of each row's action in its state, far from any time limit."""
        status, fields = (
            self._status[0],
            forward(self._critic.weights.averaged, self._critic_points(states, actions))[1],
        )
        return status["unit"] * (status["level"] + fields.sum(axis=(0, 1), dtype=float) / 2)

    def _critic_points(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        table, values = self.outputs, actions[:, self.outputs["part"]]
        numbers = (values - table["middle"]) / np.where(table["half"], table["half"], 1)
        scaled = np.where(table["size"], values == table["middle"], numbers)
        return np.ascontiguousarray(
            np.vstack([self.actor.inputs.points(states), np.zeros(len(states)), scaled.T]), np.float32
        )

    # Learning

    def update(self, transition: Transition, seed: int) -> None:
        """Episodes that begin in the same state from the same seed are taken to meet the same luck."""
        self.exploration.note(transition, self.episodes.buffer)
        episode = self.episodes.add(transition, seed, self._status[0]["trace"])
        self.exams.note(transition.reward)
        if transition.terminated or transition.truncated:
            self.exams.end_episode(episode.is_second, self._age)
        self._age = age = self._age + 1
        if age % PERIOD == 0 and age >= WARM_UP:
            self.exams.pass_time(PERIOD)
            if age >= self._survey_at:
                self._survey_at = age + min(SURVEY, age // 8)
                with _thread_pools().limit(limits=1):  # other threads would only spin on matrices so small
                    self.survey()
            due = PERIOD * self._settings.updates * (1 + EAGERNESS / (1 + age / YOUTH))
            self.rehearse(int(due + uniform(self._stream)))

    def cut(self) -> None:
        self.episodes.cut()
        self.exams.cut()

    def rehearse(self, count: int) -> None:
        """Learn from that many minibatches of remembered steps. A survey must have come first."""
        buffer, status = self.episodes.buffer, self._status[0]
        status["first"], status["last"] = max(status["first"], buffer.first), buffer.last
        networks, tables = (self.actor.network.weights, self._critic.weights), (self.actor.inputs.table, self.outputs)
        _rehearse.call(
            *networks, buffer.rows, self.episodes.notes, *tables, self._status, self._stream, self._batch, count
        )

    def survey(self) -> None:
        """Fit all that depends on the task's units and time scale to a sample of the steps that are being replayed."""
        buffer, status, rng = self.episodes.buffer, self._status[0], generator(self._stream)
        span = buffer.last - max(status["first"], buffer.first)
        sample = (buffer.last - 1 - (span * np.r_[0, rng.random(SAMPLE)] ** 2).astype(int)) % buffer.capacity
        sample = sample[buffer.rows.status[sample] == ACTED]
        states, rewards = buffer.rows.states[sample], buffer.rows.rewards[sample]

        substitution = self.actor.inputs.standardise(states)
        self.actor.network.substitute(*substitution)
        self._critic.substitute(*substitution)
        self.actor.survey(states)
        points = self._critic_points(states, buffer.rows.actions[sample])
        points[len(self.actor.inputs)] = rng.standard_normal(len(sample))  # a time limit may yet turn up
        self._critic.whiten(points.T.astype(float), RIDGE)
        if not status["unit"]:
            self._scatter(rng)
        self._choose_unit(rewards)
        if self._age >= EARLIEST and self.episodes.start_alike(sample):
            self.exams.hasten()

        horizons = FAR_HORIZONS if self.episodes.end_early else HORIZONS
        horizon = min(np.clip(self.episodes.usual_length, *horizons), 10 + HORIZON_GROWTH * self._age)
        status["discount"] = 1 - 1 / horizon if self._settings.discount is None else self._settings.discount
        status["pace"] = max(LEAST_PACE, 1 / sqrt(1 + 3 * self._age / MATURITY))
        status["tolerance"] = np.clip(self.episodes.usual_length * TOLERANCE_GROWTH, *TOLERANCES)
        status["time_limit"] = self.episodes.time_limit
        going_on = rewards[buffer.rows.status[(sample + 1) % buffer.capacity] != TERMINATED]
        if len(going_on):
            status["bad_reward"] = going_on.mean() - going_on.std()
            status["failure"] = FAILURE * min(0, going_on.mean()) / (1 - status["discount"])

    def _scatter(self, rng: np.random.Generator) -> None:
        """Each of the critic's fields starts by dividing the inputs in its own random way."""
        weights = self._critic.weights
        choices = rng.standard_normal(weights.online[:, :, CHOICE].shape) / sqrt(weights.online.shape[-1])
        if len(self._scores) < (count := len(self.outputs)):
            choices[ACTION_FIELDS, :, 1:-count] = 0
            choices[ACTION_FIELDS, :, -count:] *= ACTION_SPREAD * sqrt(choices.shape[-1] / count)
        choices[..., self._scores] = 0
        weights.online[:, :, CHOICE] = weights.averaged[:, :, CHOICE] = choices

    def _choose_unit(self, rewards: np.ndarray) -> None:
        """Keep the critic's outputs near 1 without changing what they mean (Pop-Art; van Hasselt and others, 2016)."""
        status = self._status[0]
        old = status["unit"] or 3 * rewards.std() or 1.0
        status["unit"] = max(old * (sqrt(status["variance"]) or 1), old / 10, 1e-4 * np.abs(rewards).max(), 1e-100)
        factor = old / status["unit"]
        self._critic.scale(factor)
        for name in ("level", "mean_value", "spread"):
            status[name] *= factor
        for name in ("variance", "own_error", "shared_error", "error"):
            status[name] *= factor**2

    def reinstate(self, change: int) -> None:
        """Replay the steps from that row on."""
        self._status["first"] = change

    def reopen(self, change: int) -> None:
        """The task changed at that row: explore and learn as at first, and replay only what came after."""
        self.reinstate(change)
        self.exams.dismiss()
        self._age = self._survey_at = min(self._age, YOUTH)
        self.outputs["noise"] = np.maximum(self.outputs["least_noise"], outputs.MOST_NOISE)

    def add_features(self, task: Task, buffer: ReplayBuffer) -> None:
        """The task has gained variables, and this buffer holds the remembered steps with them."""
        self.episodes.move_to(buffer)
        self.exams.cut()
        if self.exams.incumbent is not self.actor:
            self.exams.incumbent.add_features(task.variables)
        self._critic.add_inputs(len(self.actor.inputs), self.actor.add_features(task.variables))
        self._survey_at = 0
        self._prepare()

    # Saving

    def saved(self) -> dict[str, Saved]:
        return {
            **self.episodes.saved(),
            **self.actor.saved("actor"),
            **self.exams.saved(),
            **self._critic.saved("critic"),
            **self._saved_in_place(),
            "learner.counts": Saved(np.array([self._age, self._survey_at], np.int64)),
        }

    def _saved_in_place(self) -> dict[str, Saved]:
        last = max(self.episodes.buffer.last, 0)
        bounds = dict.fromkeys(("unit", "variance", "spread", "own_error", "shared_error", "error"), (0.0, 1e200))
        bounds |= dict.fromkeys(("discount", "pace", "trace"), (0, 1))
        bounds |= {"first": (0, max(last - 1, 0)), "last": (0, last), "time_limit": (0, last), "updates": (0, 2**53)}
        return {
            **columns("learner", self._status, **bounds),
            "learner.noise": Saved(self.outputs["noise"], 0, 1),
            **self.exploration.saved(),
        }

    def restore(self, arrays: Arrays) -> None:
        self.episodes.restore(arrays)
        self.actor.restore("actor", arrays)
        self.exams.restore(arrays)
        self._critic.restore("critic", arrays, CATEGORIES)
        arrays.fill(self._saved_in_place())
        if self._status[0]["updates"] and not self._status[0]["unit"]:
            raise ValueError("its critic has learnt without a unit of reward")
        self._age, self._survey_at = arrays.take("learner.counts", np.int64, (2,), 0, 2**53).tolist()
