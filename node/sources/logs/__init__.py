"""The agents' logs: files, rotated or gzipped, and journald."""
