"""Equations 1-4 of Subagdja's paper, transcribed plainly, as an oracle for the kernels."""

import numpy as np

ROUNDING = 1e-12


class PlainART:
    """Patterns are lists of vectors, one a channel, already complement coded. None leaves a channel out."""

    def __init__(self, channels, tracking):
        self.channels, self.tracking, self.nodes = channels, tracking, []

    def choice(self, x, w):
        return sum(
            channel.contribution * np.minimum(x[k], w[k]).sum() / (channel.choice + w[k].sum())
            for k, channel in enumerate(self.channels)
            if x[k] is not None
        )

    @staticmethod
    def match(x, w, k):
        return 1 if x[k] is None or not x[k].any() else np.minimum(x[k], w[k]).sum() / x[k].sum()

    def search(self, x, vigilance, tracking=False, uncommitted=True):
        """Test nodes in order of choice value until one resonates; -1 stands for the uncommitted node."""
        nodes = self.nodes + [[np.ones(channel.width) for channel in self.channels]] * uncommitted
        choices, vigilance = [self.choice(x, w) for w in nodes], list(vigilance)
        while (top := max(choices, default=-1)) >= 0:
            winner = next(j for j, choice in enumerate(choices) if choice >= top - ROUNDING / 100)
            if winner == len(self.nodes):
                break
            passes = [self.match(x, nodes[winner], k) >= least - ROUNDING for k, least in enumerate(vigilance)]
            if all(passes):
                return winner
            if tracking and passes[0]:
                vigilance[0] = self.match(x, nodes[winner], 0) + 0.001
            choices[winner] = -1
        return -1

    def learn(self, x):
        winner = self.search(x, [channel.vigilance for channel in self.channels], self.tracking)
        if winner < 0:
            self.nodes.append(list(x))
            return len(self.nodes) - 1
        self.nodes[winner] = [
            (1 - channel.learning_rate) * w + channel.learning_rate * np.minimum(part, w)
            for channel, part, w in zip(self.channels, x, self.nodes[winner], strict=True)
        ]
        return winner

    def predict(self, x, resonance):
        return self.search(x, [channel.vigilance * resonance for channel in self.channels], uncommitted=False)
