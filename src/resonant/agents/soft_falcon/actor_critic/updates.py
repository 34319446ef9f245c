"""One minibatch's update of the critic, the actor and the noise, after TD3 (Fujimoto and others, 2018).

The critic's fields form two halves, each of whose outputs add up to an estimate of Q. A single pass of the averaged
critic, at the actor's actions in the next states, gives the targets, the actor's gradient and the cost of noise.
"""

from math import exp, sqrt

import numpy as np
from numpy import float32

from resonant.agents.soft_falcon.actor_critic.batches import PAIRS, SIZE, Batch, draw_batch
from resonant.agents.soft_falcon.actor_critic.episodes import Notes
from resonant.agents.soft_falcon.actor_critic.outputs import MOST_NOISE, best_score, scaled
from resonant.compiled import kernel, uniform
from resonant.experience.replay_buffer import ACTED, Rows
from resonant.networks.mixture.passes import Weights, ascend, backward, fast, forward, loops

CRITIC_RATE, ACTOR_RATE = 4e-3, 3e-3
CRITIC_DECAY = 0.005  # keeps the critic's choices soft enough to go on learning
CRITIC_AVERAGING = 0.05  # the targets follow within twenty updates
ACTOR_AVERAGING = 20  # predictions average over this fraction of all updates,
LEAST_AVERAGING = 1e-4  # up to the last ten thousand
PESSIMISM = 0.5  # between the halves' mean (0) and their minimum (1), which would keep the actor from all that is new
SMOOTHING = 0.5  # the targets' share of the exploration noise, so that the actor keeps clear of cliffs
TEMPERATURE = 1.0  # the noise of a part may cost this many spreads of the returns over one horizon
PULL = 0.1  # on a law that asks for more than its limit, against a gradient of about 1
OUTLIER = 6.0  # root mean squares at which early errors are cut off; later, rare disasters count more in full
LEAST_WEIGHT = 1e-3  # of the error that twins share
TRACING = 4  # updates between renewals of the traces, which take a pass of their own
STATISTICS = 0.01  # the step of running means


@kernel(fastmath=True)
def rehearse(
    actor: Weights,
    critic: Weights,
    rows: Rows,
    notes: Notes,
    inputs: np.ndarray,
    table: np.ndarray,
    status: np.ndarray,
    stream: np.ndarray,
    batch: Batch,
    updates: int,
) -> None:
    now, states = status[0], batch.next_points[: 1 + len(inputs)]
    room, halves = np.empty(SIZE, float32), np.full((1, 1, SIZE), 0.5, float32)
    errors, pulls = np.empty((2, 1, SIZE), float32), np.empty((1, len(table), SIZE), float32)
    greedy, values = np.empty((len(table), SIZE), float32), np.empty((2, SIZE), float32)
    for _ in range(updates):
        now["updates"] += 1
        draw_batch(rows, notes, inputs, table, status, stream, batch)
        laws, wishes = forward(actor.online, states)
        _act(rows, notes, table, stream, batch, wishes[0], greedy)

        activity, outputs = forward(critic.averaged, batch.next_points)
        _add_halves(outputs, values)
        _bootstrap(status, batch, values)
        backward(activity, outputs, halves, room)
        slopes = _action_slopes(critic.averaged, activity, len(table))
        _adapt_noise(table, status, batch, greedy, slopes)
        _guide(table, batch, wishes[0], greedy, slopes, pulls[0], room)
        if now["updates"] % TRACING == 0:
            _recall(rows, table, batch)
            _retrace(rows, notes, status, batch, values, forward(critic.averaged, batch.next_points)[1])

        activity, outputs = forward(critic.online, batch.points)
        _add_halves(outputs, values)
        _weigh_errors(status, batch, values, errors)
        backward(activity, outputs, errors, room)
        ascend(
            critic, activity, batch.points, now["updates"], CRITIC_RATE * now["pace"], CRITIC_DECAY, CRITIC_AVERAGING
        )
        backward(laws, wishes, pulls, room)
        averaging = max(LEAST_AVERAGING, ACTOR_AVERAGING / (ACTOR_AVERAGING + now["updates"]))
        ascend(actor, laws, states, now["updates"], ACTOR_RATE * now["pace"], 0.0, averaging)


@loops
def _act(
    rows: Rows,
    notes: Notes,
    table: np.ndarray,
    stream: np.ndarray,
    batch: Batch,
    wishes: np.ndarray,
    greedy: np.ndarray,
) -> None:
    """Fill in the nearest allowed actions, and give them with some noise to the next points."""
    actions = batch.next_points[len(batch.next_points) - len(table) :]
    first = 0
    while first < len(table):
        part, size, reach = table[first]["part"], table[first]["size"], sqrt(6) * SMOOTHING * table[first]["noise"]
        for b in range(SIZE):
            row = batch.next_rows[b]
            if size:
                best = best_score(table, first, wishes, b, rows.allowed[row])
                for output in range(first, first + size):
                    actions[output, b] = output == best
                    is_allowed = rows.allowed[row, table[output]["flag"]]
                    greedy[output, b] = max(-1, min(wishes[output, b], 1)) if is_allowed else np.inf
            else:
                low, high = scaled(table, first, notes.lows[row, part]), scaled(table, first, notes.highs[row, part])
                action = greedy[first, b] = max(low, min(wishes[first, b], high))
                actions[first, b] = max(low, min(action + reach * (uniform(stream) - uniform(stream)), high))
        first += max(1, size)


@loops
def _add_halves(outputs: np.ndarray, values: np.ndarray) -> None:
    for b in range(SIZE):
        values[0, b] = values[1, b] = 0
    for field in range(len(outputs)):
        half = values[2 * field // len(outputs)]
        for b in range(SIZE):
            half[b] += outputs[field, 0, b]


@loops
def _bootstrap(status: np.ndarray, batch: Batch, values: np.ndarray) -> None:
    now, mean = status[0], 0.0
    for b in range(SIZE):
        value = (values[0, b] + values[1, b] - PESSIMISM * abs(values[0, b] - values[1, b])) / 2
        batch.returns[b] += batch.discounts[b] * (now["level"] + value)
        mean += value / SIZE
    now["mean_value"] += STATISTICS * (mean - now["mean_value"])


@fast
def _action_slopes(weights: np.ndarray, gradients: np.ndarray, outputs: int) -> np.ndarray:
    """The gradient of Q at the last inputs, which are the action."""
    flat = weights.reshape(-1, weights.shape[3])
    columns = np.empty((outputs, len(flat)), float32)
    for output in range(outputs):
        for row in range(len(flat)):
            columns[output, row] = flat[row, flat.shape[1] - outputs + output]
    return np.dot(columns, gradients.reshape(-1, SIZE))


@loops
def _adapt_noise(table: np.ndarray, status: np.ndarray, batch: Batch, greedy: np.ndarray, slopes: np.ndarray) -> None:
    """Climb Q + temperature * log(noise), as SAC does (Haarnoja and others, 2018). The returns set the temperature."""
    now, actions = status[0], batch.next_points[len(batch.next_points) - len(table) :]
    temperature = TEMPERATURE * now["pace"] * now["spread"] * (1 - now["discount"])
    for output in range(len(table)):
        each = table[output]
        if each["size"] or temperature <= 0:
            continue
        gain = 0.0
        for b in range(SIZE):
            gain += slopes[output, b] * (actions[output, b] - greedy[output, b]) / (SIZE * SMOOTHING**2)
        noise = each["noise"] * exp(0.002 * max(-10.0, min(1 + gain / temperature, 10.0)))
        each["noise"] = max(each["least_noise"], min(noise, MOST_NOISE))


@loops
def _guide(
    table: np.ndarray,
    batch: Batch,
    wishes: np.ndarray,
    greedy: np.ndarray,
    slopes: np.ndarray,
    pulls: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """The deterministic policy gradient (Silver and others, 2014). A score's is its advantage over the chosen value."""
    actions, first = batch.next_points[len(batch.next_points) - len(table) :], 0
    while first < len(table):
        scores = range(first, first + table[first]["size"])
        for b in range(SIZE if len(scores) else 0):
            chosen = 0.0
            for output in scores:
                chosen += slopes[output, b] * actions[output, b]
            for output in scores:
                slopes[output, b] -= chosen
                if greedy[output, b] > 1:  # not allowed here, so there is nothing to learn of it
                    slopes[output, b], greedy[output, b] = 0, wishes[output, b]
        first += max(1, len(scores))

    # Each state's gradient is brought half way to the mean size, or a few at a cliff's edge would drown the rest.
    mean = 1e-30
    for b in range(SIZE):
        square = 0.0
        for output in range(len(table)):
            square += slopes[output, b] ** 2
        sizes[b] = sqrt(square / len(table))
        mean += sizes[b] / SIZE
    for output in range(len(table)):
        for b in range(SIZE):
            slope, excess = 2 * slopes[output, b] / (sizes[b] + mean), wishes[output, b] - greedy[output, b]
            if slope * excess > 0:  # a law may overshoot its limit a little, which lets it switch sharply
                slope *= max(0.0, 1 - 2 * abs(excess))
            pulls[output, b] = slope - PULL * excess


@loops
def _recall(rows: Rows, table: np.ndarray, batch: Batch) -> None:
    """Give the next points the actions that were really taken there."""
    actions = batch.next_points[len(batch.next_points) - len(table) :]
    for output in range(len(table)):
        for b in range(SIZE):
            if rows.status[batch.next_rows[b]] == ACTED:
                actions[output, b] = scaled(table, output, rows.actions[batch.next_rows[b], table[output]["part"]])


@loops
def _retrace(rows: Rows, notes: Notes, status: np.ndarray, batch: Batch, values: np.ndarray, taken: np.ndarray) -> None:
    now = status[0]
    for b in range(SIZE):
        if rows.status[batch.next_rows[b]] == ACTED:
            gap = -values[0, b] - values[1, b]
            for field in range(len(taken)):
                gap += taken[field, 0, b]
            trace = notes.traces[batch.next_rows[b]] = exp(-abs(gap / 2) / (now["tolerance"] * now["spread"] + 1e-30))
            now["trace"] += STATISTICS / 10 * (trace - now["trace"])


@loops
def _weigh_errors(status: np.ndarray, batch: Batch, values: np.ndarray, errors: np.ndarray) -> None:
    """Generalised least squares on twins: the mean and the difference of their errors count by inverse variance.

    Where prices or demand drive the reward, both twins meet the same, and only the difference tells what actions do.
    """
    now, returns = status[0], batch.returns
    weight = max(LEAST_WEIGHT, min(now["own_error"] / now["shared_error"], 1.0)) if now["shared_error"] > 0 else 1.0
    cap = OUTLIER / min(1.0, 3 * now["pace"]) * sqrt(now["error"]) if now["error"] > 0 else 1e9
    own_squares = shared_squares = squares = bias = variance = spread = 0.0
    for one in range(PAIRS):
        other, are_twins = PAIRS + one, batch.are_twins[one]
        for half in range(2):
            first = returns[one] - now["level"] - values[half, one]
            second = returns[other] - now["level"] - values[half, other]
            own, shared = (first - second) / 2, (first + second) / 2
            bias += max(-cap / weight, min(shared, cap / weight))
            if are_twins:
                own_squares += own * own
                shared_squares += shared * shared
                first, second = weight * shared + own, weight * shared - own
            else:
                first, second = first * 2 * weight / (1 + weight), second * 2 * weight / (1 + weight)
            errors[half, 0, one], errors[half, 0, other] = max(-cap, min(first, cap)), max(-cap, min(second, cap))
            squares += (float(errors[half, 0, one]) ** 2 + float(errors[half, 0, other]) ** 2) / 2
        apart, off = (
            abs(returns[one] - returns[other]) / 2 * are_twins,
            abs(returns[one] - now["level"] - now["mean_value"]),
        )
        variance += (1 - weight) * apart * apart + weight * off * off
        spread += (1 - sqrt(weight)) * apart + sqrt(weight) * off

    rate = max(STATISTICS, 1 / now["updates"])
    now["own_error"] += rate * (own_squares / SIZE - now["own_error"])
    now["shared_error"] += rate * (shared_squares / SIZE - now["shared_error"])
    now["error"] += rate * (squares / SIZE - now["error"])
    now["variance"] += rate * (variance / PAIRS - now["variance"])
    now["spread"] += rate * (spread / PAIRS - now["spread"])
    now["level"] += 2 * STATISTICS * bias / SIZE
