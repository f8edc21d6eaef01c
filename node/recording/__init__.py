"""Stores the changes that an engine applied, and plays them back. See docs/recordings.md."""
