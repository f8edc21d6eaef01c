"""Verdicts and findings. Each is a pure function of facts."""
