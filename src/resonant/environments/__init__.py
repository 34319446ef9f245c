"""The papers' tasks, two small plants and a log's simulator, as plain Gymnasium environments."""

import gymnasium

# These two check their own use, and a wrapper's call would be a tenth of their step.
for _name, _threshold in (("Minefield", 0.99), ("Maze", None)):
    _entry = f"resonant.environments.{_name.lower()}:{_name}"
    gymnasium.register(f"resonant/{_name}-v0", _entry, _threshold, order_enforce=False, disable_env_checker=True)
gymnasium.register("resonant/Log-v0", entry_point="resonant.logs.reading:simulator_of", disable_env_checker=True)
gymnasium.register("resonant/Tank-v0", entry_point="resonant.environments.plants:Tank", max_episode_steps=200)
gymnasium.register("resonant/Room-v0", entry_point="resonant.environments.plants:Room", max_episode_steps=288)
