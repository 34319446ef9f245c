"""Osana's Kohonen feature map probabilistic associative memory based on weights distribution (KFMPAM-WD)."""

from resonant.networks.kohonen.memory import Area, KohonenMemory

__all__ = ["Area", "KohonenMemory"]
