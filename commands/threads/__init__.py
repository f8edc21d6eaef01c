"""Reads the green threads of a daemon on eventlet, from a Guru Meditation report."""
