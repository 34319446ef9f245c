"""Kernels that learn action values on a soft ART network by replaying steps, and act on them."""

import numpy as np

from resonant.agents.soft_falcon.choice import best, select
from resonant.compiled import kernel, uniform
from resonant.experience.replay_buffer import ACTED, TERMINATED, TRUNCATED, Rows
from resonant.experience.transitions import OWN, WATCHED
from resonant.networks.soft_art.forward import Weights, Workspace, encode, forward, inner
from resonant.networks.soft_art.training import Network, average, familiarity, update, visit

# As in the settings, but a discount below zero is found from the episodes' length.
PARAMETERS = np.dtype(
    [(name, float) for name in ("discount", "vigilance", "replay", "trace", "gap", "reshape", "settling")]
)
PROGRESS = np.dtype(
    [
        ("row", np.int64),  # the first of the buffer's rows that has not been visited
        ("oldest", np.int64),  # rows before this are from before the task changed, and the counts below start there
        ("steps", np.int64),
        ("episodes", np.int64),
        ("signals", np.int64),  # endings, and rewards that depended on the state
    ]
)

ENOUGH_SIGNALS = 10  # with fewer, errors say nothing of where the values change, and would move templates at random
SEQUENCE = 32  # steps replayed in a row: by then the usual trace has faded to a hundredth
RECENCY = 2.0  # a sequence's age, as a share of the buffer, is a uniform draw to this power: newer play matters more
OFF_POLICY_TRACE = 0.5  # what is left of a trace behind an action that no longer looks best: Watkins's 0, Peng's 1
MARGIN = 0.5  # in typical errors: a teacher's action leads by so much, which noise seldom overturns
YOUTH, EAGERNESS = 3000, 1.5  # for about that many steps, while data are scarce, replay is higher by this share
MATURITY, LEAST_SCALE = 100_000, 0.2  # rates have halved by that step, so that noise averages out, but keep this share
HORIZON = 1.5  # in episodes of the mean length: looking farther only blurs the gap between a direct way and a detour
SHORTEST_HORIZON, LONGEST_HORIZON = 10, 100  # in steps: the customary discounts of 0.9 to 0.99


@kernel(_nrt=False)
def train(
    network: Network,
    rows: Rows,
    parameters: np.ndarray,
    progress: np.ndarray,
    last_rewards: np.ndarray,
    stream: np.ndarray,
    last: int,
) -> None:
    """Visit and learn from the new rows, up to `last`, and then replay sequences of older ones."""
    p, done = parameters[0], progress[0]
    new, before = done["row"], done["steps"]
    for number in range(new, last):
        row, following = number % len(rows.status), rows.status[(number + 1) % len(rows.status)]
        if rows.status[row] == ACTED:
            # Following a rule or a teacher leaves the other actions as unknown as they were, so it has no weight.
            visit(network, rows.states[row], 1 / p["vigilance"], 1.0 * (rows.origins[row] == OWN))
            action, reward = rows.actions[row], rows.rewards[row]
            done["signals"] += following == TERMINATED or reward != last_rewards[action] < np.inf
            done["episodes"] += following >= TRUNCATED
            done["steps"] += 1
            last_rewards[action] = reward
    done["row"], steps = last, max(done["steps"], 1)

    horizon = min(max(HORIZON * steps / max(done["episodes"], 1), SHORTEST_HORIZON), LONGEST_HORIZON)
    discount = p["discount"] if p["discount"] >= 0 else 1 - 1 / horizon
    scale, reshape = max(LEAST_SCALE, 1 / (1 + steps / MATURITY)), p["reshape"] * done["signals"] >= ENOUGH_SIGNALS
    sequences = p["replay"] * (1 + EAGERNESS / (1 + steps / YOUTH)) * (steps - before) / SEQUENCE
    first = max(done["oldest"], last + 1 - len(rows.status))
    for sequence in range(1 + int(sequences + uniform(stream))):
        end = last - int((last - first) * uniform(stream) ** RECENCY) if sequence else last
        _replay(network, rows, max(first, end - SEQUENCE if sequence else new), end, p, discount, scale, reshape)
    # A young network's average spans only the last tenth of its life, or it would hold on to its ignorance.
    average(network, min(1.0, (steps - before) / min(p["settling"], steps / 10)))


@inner
def _replay(
    network: Network, rows: Rows, start: int, end: int, p: np.void, discount: float, scale: float, reshape: bool
) -> None:
    """Walk backwards through some rows, learning from lambda-returns (Peng and Williams, 1996)."""
    net, values = network.online, network.work.outputs
    later = next_value = 0.0
    for number in range(end, start - 1, -1):
        row = number % len(rows.status)
        action, allowed = np.int64(rows.actions[row]), rows.allowed[row]
        if rows.status[row] == TERMINATED:
            later = next_value = 0.0
            continue
        encode(net.inputs, rows.states[row], network.work.point)
        count, _ = forward(net, network.work)
        value = values[best(values, allowed, np.int64(-1))]
        if rows.status[row] != ACTED or number == end:
            later = next_value = value
            continue
        target = rows.rewards[row] + discount * (next_value + p["trace"] * (later - next_value))
        shortfall = max(value - values[action], 0.0)
        later, next_value = target if shortfall == 0 else value + OFF_POLICY_TRACE * (target - value), value
        if not allowed[action]:  # since vetoed, so nothing before it may count on what followed
            later = value

        # Nothing corrects an action that is never taken, so one that a teacher passes over is held just below.
        rival = best(values, allowed, action) if rows.origins[row] == WATCHED else -1
        if rows.origins[row] != WATCHED:
            target -= p["gap"] * shortfall  # advantage learning (Bellemare and others, 2016)
        elif rival >= 0 and values[rival] <= values[action] - MARGIN * np.sqrt(net.stats[0]["error"]):
            rival = -1
        update(network, count, action, target - values[action], rival, scale, reshape)


@kernel(_nrt=False, fastmath=True, nogil=False)  # holding the GIL lets all threads share one workspace
def decide(net: Weights, work: Workspace, state: np.ndarray, mask: np.ndarray, draw: float, curiosity: float) -> int:
    """The best action, or a random one with a chance that falls with the visits of the active categories."""
    encode(net.inputs, state, work.point)
    visits = familiarity(net, work, forward(net, work)[0])
    return select(work.outputs, mask, draw, (curiosity / (curiosity + visits)) ** 2 if curiosity else 0.0)


@kernel
def decide_many(
    net: Weights, work: Workspace, states: np.ndarray, masks: np.ndarray, draws: np.ndarray, curiosity: float
) -> np.ndarray:
    actions = np.empty(len(states), np.int64)
    for row in range(len(states)):
        actions[row] = decide(net, work, states[row], masks[row], draws[row], curiosity)
    return actions
