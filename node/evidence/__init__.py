"""Facts joined into calls, boots and incidents, in the same way for every backend."""
