"""The papers' tasks, two small plants and a log's simulator, as plain Gymnasium environments."""

import gymnasium

gymnasium.register(
    "resonant/Minefield-v0",
    entry_point="resonant.environments.minefield:Minefield",
    reward_threshold=0.99,
    disable_env_checker=True,
)
gymnasium.register("resonant/Maze-v0", entry_point="resonant.environments.maze:Maze", disable_env_checker=True)
gymnasium.register("resonant/Log-v0", entry_point="resonant.logs.reading:simulator_of", disable_env_checker=True)
gymnasium.register("resonant/Tank-v0", entry_point="resonant.environments.plants:Tank", max_episode_steps=200)
gymnasium.register("resonant/Room-v0", entry_point="resonant.environments.plants:Room", max_episode_steps=288)
