"""Soft ART for minibatches: categories that each hold a linear law, blended by how well each matches the input."""

from resonant.networks.mixture.inputs import Inputs as Inputs
from resonant.networks.mixture.network import Mixture as Mixture
