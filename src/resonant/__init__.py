"""Reinforcement learning whose knowledge is rules that people can read, write and ship."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from resonant import environments as environments  # registers the resonant/... ids

if TYPE_CHECKING:
    from resonant.agents import load as load
    from resonant.agents.agent import Agent as Agent
    from resonant.agents.falcon import Falcon as Falcon
    from resonant.agents.kohonen import KohonenActorCritic as KohonenActorCritic
    from resonant.agents.soft_falcon import SoftFalcon as SoftFalcon
    from resonant.designing.design import design as design
    from resonant.evaluation import evaluate as evaluate
    from resonant.experiments.compare import compare as compare
    from resonant.logs.reading import read_log as read_log
    from resonant.networks.fusion_art import Channel as Channel
    from resonant.networks.fusion_art import FusionART as FusionART
    from resonant.networks.kohonen import KohonenMemory as KohonenMemory
    from resonant.reports.page import report as report
    from resonant.rules.rule_list import RuleList as RuleList
    from resonant.synthesis.imitate import imitate as imitate
    from resonant.training import train as train

# Each name is imported on first use, so that a program starts up only the parts that it needs.
_HOMES = {
    "Agent": "agents.agent",
    "Channel": "networks.fusion_art",
    "Falcon": "agents.falcon",
    "FusionART": "networks.fusion_art",
    "KohonenActorCritic": "agents.kohonen",
    "KohonenMemory": "networks.kohonen",
    "RuleList": "rules.rule_list",
    "SoftFalcon": "agents.soft_falcon",
    "compare": "experiments.compare",
    "design": "designing.design",
    "evaluate": "evaluation",
    "imitate": "synthesis.imitate",
    "load": "agents",
    "read_log": "logs.reading",
    "report": "reports.page",
    "train": "training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'resonant' has no attribute {name!r}")
    return getattr(import_module(f"resonant.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
