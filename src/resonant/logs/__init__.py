"""Logs of a controller at work: reading them, and fitting a simulator to them."""
