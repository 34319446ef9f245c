"""`design` itself, which sits above both the agents that teach and the search that `Agent.compact` shares."""
