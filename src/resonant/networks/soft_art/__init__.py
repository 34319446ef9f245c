"""Soft ART: categories grow on novelty as in any ART network, but all those near the winner share in the outputs."""

from resonant.networks.soft_art.network import SoftART as SoftART
