"""Osana's actor-critic on the Kohonen associative memory."""

from resonant.agents.kohonen.agent import KohonenActorCritic
from resonant.agents.kohonen.settings import KohonenSettings

__all__ = ["KohonenActorCritic", "KohonenSettings"]
