"""Searching on the real return: budgets, seeded episodes on all cores, CMA-ES and races, for any kind of policy."""
