"""The neural networks. They know nothing of reinforcement learning and can be used alone."""
