"""How SoftFalcon learns where actions cannot be listed: an actor of local linear laws, and a critic that guides it."""

from resonant.agents.soft_falcon.actor_critic.learner import ActorCritic as ActorCritic
