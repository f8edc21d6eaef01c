"""Other nodes, over SSH. neutop runs on each of them, and no port is opened."""
