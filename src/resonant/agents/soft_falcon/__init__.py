"""SoftFalcon, the default agent."""

from resonant.agents.soft_falcon.agent import SoftFalcon as SoftFalcon
from resonant.agents.soft_falcon.settings import SoftFalconSettings as SoftFalconSettings
