"""What rules mean, written once: a task's LET lines, NEVER lines and rules as plain statements."""
