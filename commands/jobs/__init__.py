"""The one write path: plans, the runner, the journal, and resuming."""
