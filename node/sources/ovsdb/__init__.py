"""The switch, built from the monitored tables of its database."""
