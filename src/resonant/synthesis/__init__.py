"""Designing a short list of rules: from a teacher, from examples, and on the real return."""
