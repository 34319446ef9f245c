"""Osana's Kohonen feature map probabilistic associative memory based on weights distribution (KFMPAM-WD)."""

from resonant.networks.kohonen.memory import KohonenMemory
from resonant.networks.kohonen.sheet import Area

__all__ = ["Area", "KohonenMemory"]
