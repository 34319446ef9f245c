"""The agents of a comparison, from text such as ``falcon:exploration=softmax,preset=paper``."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import gymnasium

from resonant.agents import agent_type
from resonant.agents.agent import Agent
from resonant.messages import literal

Entry = str | tuple[str | type[Agent], Mapping[str, Any]]
Entries = str | Iterable[str] | Mapping[str, Entry]

_SHARED_KEYWORDS = ("feature_names", "action_names", "action_levels", "max_episode_steps")


@dataclass(frozen=True)
class Contender:
    agent_type: type[Agent]
    keywords: dict[str, Any]  # for its constructor, with every default spelt out
    rules: str | None  # the advice itself, so that a worker needs no file

    def build(self, env: gymnasium.Env, seed: int) -> Agent:
        agent = self.agent_type(env, seed=seed, **self.keywords)
        return agent if self.rules is None else agent.insert_rules(self.rules)


def read_contenders(entries: Entries, env: gymnasium.Env) -> dict[str, Contender]:
    """Each label's contender. All are built once on `env`, so that a mistake shows before any run starts."""
    if isinstance(entries, Mapping):
        labelled = list(entries.items())
    else:
        labelled = [(entry, entry) for entry in ([entries] if isinstance(entries, str) else entries)]
    if not labelled:
        raise ValueError("name at least one agent to compare, such as soft-falcon")
    contenders = {}
    for given, entry in labelled:
        label = " ".join(str(given).split())
        if label in contenders:
            raise ValueError(f"{label} is listed twice; name each agent once")
        try:
            contenders[label] = _checked(*_agent_and_settings(entry), env)
        except ValueError as error:
            raise ValueError(f"{label}: {error}") from None
    return contenders


def _agent_and_settings(entry: Entry) -> tuple[type[Agent], dict[str, Any]]:
    match entry:
        case str():
            name, _, text = entry.partition(":")
            return agent_type(name.strip().casefold()), _settings(text)
        case (str() as text, Mapping() as more):
            kind, settings = _agent_and_settings(text)
            return kind, {**settings, **more}
        case (type() as kind, Mapping() as more) if issubclass(kind, Agent):
            return kind, dict(more)
    raise ValueError('give an agent as text, like "falcon:preset=paper", or as a pair ("falcon", {"preset": "paper"})')


def _settings(text: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    # Only a comma before a name separates settings: others belong to a file's name, a list or a mistyped number.
    for assignment in filter(None, re.split(r",(?=\s*[\w-]+\s*=)", text.strip(", "))):
        name, _, value = (part.strip() for part in assignment.partition("="))
        name = name.casefold().replace("-", "_")
        if not name or not value:
            raise ValueError(f"write each setting as NAME=VALUE, not {assignment!r}")
        if name in settings:
            raise ValueError(f"{name} is set twice; to compare two values, name the agent twice")
        settings[name] = value if name == "rules" else literal(value)
    return settings


def _checked(kind: type[Agent], settings: dict[str, Any], env: gymnasium.Env) -> Contender:
    if "seed" in settings:
        raise ValueError("every agent runs on the same seeds; give them as the comparison's seeds")
    advice = settings.pop("rules", None)
    agent = kind(env, seed=0, **settings)
    rules = None
    if advice is not None:
        from resonant.rules.rule_list import RuleList

        rule_list = RuleList.adopt(Path(advice).expanduser() if isinstance(advice, str) else advice, agent.task)
        agent.insert_rules(rule_list)
        rules = str(rule_list)
    shared = {name: settings[name] for name in _SHARED_KEYWORDS if settings.get(name) is not None}
    return Contender(kind, {**asdict(agent.settings), **shared}, rules)
