"""The commands with --host or --inventory, and the neutop that they start on each node."""
