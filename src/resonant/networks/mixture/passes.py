"""The forward and backward passes of a mixture of linear experts (Jacobs and others, 1991), and its optimiser.

A category has a choice function and a law for each output, all linear in the inputs, of which the first is always 1.
The categories of a field compete by a softmax of their choices, and the field's output is their laws so weighted.
In every array the batch runs along the last axis, so that loops fill vector registers.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy import float32

from resonant.compiled import kernel

# Inlined, or a first run and a cached one would call copies that round differently, and one seed give two results.
fast = kernel(fastmath=True, no_cpython_wrapper=True, forceinline=True)
loops = kernel(fastmath=True, no_cpython_wrapper=True, forceinline=True, _nrt=False)  # these allocate nothing

CHOICE = 0  # a category's first row; its laws follow
MOMENTUM, SMOOTHING = 0.9, 0.995  # Adam's two decays; the second is short, as errors shrink and grow quickly


class Weights(NamedTuple):
    """The first two are field x category x row x input, and the next two hold those flattened."""

    online: np.ndarray
    averaged: np.ndarray
    moments: np.ndarray  # Adam's first and second
    rates: np.ndarray  # each weight's step, as a multiple of the learning rate
    whitening: np.ndarray  # input x input, symmetric; or empty for none


@kernel(fastmath=True, forceinline=True)
def forward(weights: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each category's activation and laws (field x category x row x batch), and the outputs of each field."""
    fields, categories, rows, inputs = weights.shape
    batch = points.shape[1]
    activity = np.dot(weights.reshape(-1, inputs), points).reshape(fields, categories, rows, batch)
    outputs = np.zeros((fields, rows - 1, batch), float32)
    _blend(activity, outputs, np.empty(batch, float32), np.empty(batch, float32))
    return activity, outputs


@loops
def _blend(activity: np.ndarray, outputs: np.ndarray, top: np.ndarray, total: np.ndarray) -> None:
    fields, categories, rows, batch = activity.shape
    for field in range(fields):
        for b in range(batch):
            top[b], total[b] = activity[field, 0, CHOICE, b], 0
        for category in range(1, categories):
            choice = activity[field, category, CHOICE]
            for b in range(batch):
                top[b] = max(top[b], choice[b])
        for category in range(categories):
            choice = activity[field, category, CHOICE]
            for b in range(batch):
                # exp(x) as (1 + x / 32)^32, which vectorises. The floor keeps it clear of slow denormal numbers.
                power = max(float32(1) + (choice[b] - top[b]) * float32(1 / 32), float32(0.6))
                for _ in range(5):
                    power *= power
                choice[b] = power
                total[b] += power
        for b in range(batch):
            total[b] = float32(1) / total[b]
        for category in range(categories):
            share = activity[field, category, CHOICE]
            for b in range(batch):
                share[b] *= total[b]
            for row in range(1, rows):
                output, law = outputs[field, row - 1], activity[field, category, row]
                for b in range(batch):
                    output[b] += share[b] * law[b]


@loops
def backward(activity: np.ndarray, outputs: np.ndarray, errors: np.ndarray, total: np.ndarray) -> None:
    """Overwrite the activity with the gradient, at each choice and law, of the outputs times their errors.

    The fields are split evenly among the first axis of `errors`. `total` is room for one number a sample.
    """
    fields, categories, rows, batch = activity.shape
    for field in range(fields):
        for category in range(categories):
            share = activity[field, category, CHOICE]
            for b in range(batch):
                total[b] = 0
            for row in range(1, rows):
                output, law = outputs[field, row - 1], activity[field, category, row]
                error = errors[field * len(errors) // fields, row - 1]
                for b in range(batch):
                    owed = share[b] * error[b]
                    total[b] += owed * (law[b] - output[b])
                    law[b] = owed
            for b in range(batch):
                share[b] = total[b]


@fast
def ascend(
    net: Weights, gradients: np.ndarray, points: np.ndarray, step: int, rate: float, decay: float, averaging: float
) -> None:
    """One step of AdamW (Loshchilov and Hutter, 2019) from `backward`'s result, and one of Polyak averaging.

    The step is taken in whitened inputs, where a small difference of two features is as easy to learn as either.
    """
    is_whitened = len(net.whitening) > 0
    samples = np.dot(points.T, net.whitening) if is_whitened else _transposed(points)
    change = np.dot(gradients.reshape(-1, len(samples)), samples)
    _adam(change.reshape(-1), net.moments[0], net.moments[1], step)
    if is_whitened:
        change = np.dot(change, net.whitening)
    _move(net.online.reshape(-1), net.averaged.reshape(-1), change.reshape(-1), net.rates, rate, decay, averaging)


@fast
def _transposed(points: np.ndarray) -> np.ndarray:
    samples = np.empty((points.shape[1], len(points)), float32)
    for i in range(len(points)):
        for b in range(len(samples)):
            samples[b, i] = points[i, b]
    return samples


@loops
def _adam(gradient: np.ndarray, first: np.ndarray, second: np.ndarray, step: int) -> None:
    unbiased = float32(sqrt(1 - SMOOTHING ** float(step)) / (1 - MOMENTUM ** float(step)))
    for i in range(len(gradient)):
        value = gradient[i] + float32(1e-15)  # so that no moment decays into denormal numbers
        first[i] += float32(1 - MOMENTUM) * (value - first[i])
        second[i] += float32(1 - SMOOTHING) * (value * value - second[i])
        gradient[i] = unbiased * first[i] / (np.sqrt(second[i]) + float32(1e-6))


@loops
def _move(
    online: np.ndarray,
    averaged: np.ndarray,
    change: np.ndarray,
    rates: np.ndarray,
    rate: float,
    decay: float,
    averaging: float,
) -> None:
    forwards, backwards, share = float32(rate), float32(rate * decay), float32(averaging)
    for i in range(len(online)):
        online[i] += forwards * rates[i] * change[i] - backwards * online[i]
        averaged[i] += share * (online[i] - averaged[i])
