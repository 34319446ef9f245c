"""Gymnasium spaces as named features and numbered actions."""
