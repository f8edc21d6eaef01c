"""Changes to the switch that several operations make."""
