"""The agents, by the names that the command line and saved files use."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from resonant.messages import suggestion
from resonant.storage.files import PathLike
from resonant.storage.model_file import read_model

if TYPE_CHECKING:
    from resonant.agents.agent import Agent
    from resonant.spaces.source import Env

AGENTS = {
    "soft-falcon": "resonant.agents.soft_falcon:SoftFalcon",
    "falcon": "resonant.agents.falcon:Falcon",
    "kohonen": "resonant.agents.kohonen:KohonenActorCritic",
}


def agent_type(name: str) -> type[Agent]:
    if name not in AGENTS:
        raise ValueError(f"there is no agent {name}; {suggestion(name, AGENTS)}")
    return resolve_name(AGENTS[name])


def load(path: PathLike, env: Env | None = None) -> Agent:
    """The agent saved in a file, ready to predict or go on learning. `env` attaches or replaces its task."""
    snapshot = read_model(path)
    try:
        agent = agent_type(snapshot.header["agent"]).from_snapshot(snapshot)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"{path} does not hold a consistent model ({error}); use another copy") from error
    if env is not None:
        agent.env = env
    return agent
