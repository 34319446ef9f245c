"""Where each remembered step stands in its episode, and which step of another episode met the same luck."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from resonant.experience.replay_buffer import ACTED, ReplayBuffer
from resonant.experience.transitions import Transition
from resonant.rules.vetoes import Vetoes
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays, Saved

MOST_OPEN = 1024  # episodes that are kept track of while they wait for a twin, or for their environment's next turn
LONGEST_PAIRED = 10_000  # steps; an episode that may never end must not hold ever more memory
RECENT = 20  # episodes over which the usual length is taken


class Notes(NamedTuple):
    """One for each row of the replay buffer. Rows are named by their numbers."""

    clocks: np.ndarray  # the steps before it in its episode
    starts: np.ndarray  # its episode's first row
    twins: np.ndarray  # the row at the same clock in an episode with the same seed, or -1
    traces: np.ndarray  # the chance that a return may run on through its action
    lows: np.ndarray  # with `highs`, each part's limits in its state
    highs: np.ndarray


@dataclass(slots=True)
class Episode:
    rows: list[int] = field(default_factory=list)
    length: int = 0
    twin_rows: list[int] = field(default_factory=list)
    is_second: bool = False  # of two twins


class Episodes:
    """Adds transitions to a replay buffer, and keeps notes on them."""

    def __init__(self, task: Task, buffer: ReplayBuffer) -> None:
        self.buffer, rows, parts = buffer, buffer.capacity, len(task.actions.parts)
        clocks, starts, twins = np.zeros((3, rows), np.int64)
        self.notes = Notes(clocks, starts, twins, np.zeros(rows, np.float32), *np.zeros((2, rows, parts)))
        self.lengths: list[int] = []
        self._count = self._longest = self._at_longest = self._truncated_at_longest = 0
        self._current: Episode | None = None
        self._paused: dict[bytes, Episode] = {}  # by the state that each has reached
        self._single: dict[tuple[int, bytes], Episode] = {}  # by seed and first state

    @property
    def time_limit(self) -> int:
        """The length at which time runs out, or 0. Many simulators report that as a termination, like a failure."""
        is_regular = self._at_longest >= max(3, self._count / 4)
        return self._longest if self._truncated_at_longest or is_regular else 0

    @property
    def usual_length(self) -> float:
        return max(sum(self.lengths) / max(len(self.lengths), 1), self._current.length if self._current else 0)

    @property
    def end_early(self) -> bool:
        """Whether any recent episode has ended before time ran out."""
        return any(length != self.time_limit for length in self.lengths)

    def start_alike(self, rows: np.ndarray) -> bool:
        """Whether these rows are of many episodes, which all began in one state."""
        starts = np.unique(self.notes.starts[rows])
        return (
            len(starts) >= RECENT and not np.ptp(self.buffer.rows.states[starts % self.buffer.capacity], axis=0).any()
        )

    def add(self, transition: Transition, seed: int, trace: float) -> Episode:
        buffer, notes, allowed, next_allowed = self.buffer, self.notes, transition.allowed, transition.next_allowed
        episode = self._current = self._current or self._begin(transition.state.tobytes(), seed)
        buffer.add(transition._replace(allowed=allowed.flags, next_allowed=next_allowed.flags))
        number, clock = buffer.last - 1, episode.length
        row, after = number % buffer.capacity, buffer.last % buffer.capacity
        if clock < LONGEST_PAIRED:
            episode.rows.append(number)
        twin = episode.twin_rows[clock] if clock < len(episode.twin_rows) else -1
        if twin >= buffer.first:
            notes.twins[twin % buffer.capacity] = number
        notes.clocks[row], notes.starts[row], notes.twins[row], notes.traces[row] = clock, episode.rows[0], twin, trace
        notes.lows[row], notes.highs[row] = allowed.low, allowed.high
        notes.lows[after], notes.highs[after] = next_allowed.low, next_allowed.high
        episode.length += 1
        if episode.length > self._longest:
            self._longest, self._at_longest, self._truncated_at_longest = episode.length, 0, 0
        if transition.terminated or transition.truncated:
            self._end(episode.length, transition.truncated)
        return episode

    def cut(self) -> None:
        """Several environments take turns, so the episode may yet go on from the state that it has reached."""
        if self._current:
            _keep(
                self._paused, self.buffer.rows.states[self.buffer.last % self.buffer.capacity].tobytes(), self._current
            )
        self._current = None
        self.buffer.cut()

    def _begin(self, state: bytes, seed: int) -> Episode:
        if paused := self._paused.pop(state, None):
            return paused
        episode = Episode()
        if twin := self._single.pop((seed, state), None):
            episode.twin_rows, twin.twin_rows, episode.is_second = twin.rows, episode.rows, True
        else:
            _keep(self._single, (seed, state), episode)
        return episode

    def _end(self, length: int, truncated: bool) -> None:
        self._current, self.lengths = None, [*self.lengths, length][-RECENT:]
        self._count += 1
        if length == self._longest:
            self._at_longest += 1
            self._truncated_at_longest += truncated

    def narrow(self, vetoes: Vetoes) -> None:
        """Hold remembered states to new NEVER lines. One with nothing left keeps its limits, as it needs a value."""
        rows = self.buffer.written()
        lows, highs = self.notes.lows[: len(rows.states)], self.notes.highs[: len(rows.states)]
        for chunk, limits in vetoes.allowed(rows.states, rows.allowed):
            low, high = np.maximum(lows[chunk], limits.low), np.minimum(highs[chunk], limits.high)
            lows[chunk], highs[chunk] = np.where(low <= high, [low, high], [lows[chunk], highs[chunk]])

    def move_to(self, buffer: ReplayBuffer) -> None:
        """Go on with another buffer, which has the same rows or the newest of them."""
        numbers, old = np.arange(buffer.first, buffer.last + 1), self.notes
        self.notes = Notes(*(np.zeros((buffer.capacity, *each.shape[1:]), each.dtype) for each in old))
        for column, values in zip(self.notes, old, strict=True):
            column[numbers % buffer.capacity] = values[numbers % self.buffer.capacity]
        self.buffer = buffer

    def saved(self) -> dict[str, Saved]:
        (seed, state), single = next(reversed(self._single.items()), ((0, b""), Episode()))
        counts = self._count, self._longest, self._at_longest, self._truncated_at_longest, seed
        return {
            **self._saved_notes(),
            "episodes.counts": Saved(np.array(counts, np.int64)),
            "episodes.lengths": Saved(np.array(self.lengths, np.int64)),
            "episodes.single_state": Saved(np.frombuffer(state)),
            "episodes.single_rows": Saved(np.array(single.rows, np.int64)),
        }

    def _saved_notes(self) -> dict[str, Saved]:
        last = self.buffer.last
        bounds = {"clocks": (0, last), "starts": (0, last), "twins": (-1, last), "traces": (0, 1)}
        columns = self.notes._asdict().items()
        return {f"episodes.{name}": Saved(each[: last + 1], *bounds.get(name, (-1e31, 1e31))) for name, each in columns}

    def restore(self, arrays: Arrays) -> None:
        arrays.fill(self._saved_notes())
        if (last := self.buffer.last) >= 0 and self.buffer.rows.status[(last - 1) % self.buffer.capacity] != ACTED:
            raise ValueError("its newest remembered state follows no action")
        counts = arrays.take("episodes.counts", np.int64, (5,), 0, 2**53).tolist()
        self._count, self._longest, self._at_longest, self._truncated_at_longest, seed = counts
        self.lengths = arrays.take("episodes.lengths", np.int64, (None,), 1, 2**53).tolist()
        if rows := arrays.take("episodes.single_rows", np.int64, (None,), 0, self.buffer.last).tolist():
            self._single[seed, arrays.take("episodes.single_state", float, (None,)).tobytes()] = Episode(rows)


def _keep(episodes: dict, key: object, episode: Episode) -> None:
    episodes[key] = episode
    if len(episodes) > MOST_OPEN:
        del episodes[next(iter(episodes))]
