"""TD-FALCON: temporal-difference learning on a fusion ART network of states, actions and values."""

from resonant.agents.falcon.agent import Falcon
from resonant.agents.falcon.settings import FalconSettings

__all__ = ["Falcon", "FalconSettings"]
