"""Where experience comes from, and how it is kept: environments, transitions and their history."""
