"""The host: its pressure, the load of its daemons, and the kernel's log."""
