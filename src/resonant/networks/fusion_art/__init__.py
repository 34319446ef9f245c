"""Fusion ART: adaptive resonance over several channels at once."""

from resonant.networks.fusion_art.network import Channel, FusionART

__all__ = ["Channel", "FusionART"]
