"""Lists whose conditions are plain thresholds and categories, joined by AND: each rule is a box."""
