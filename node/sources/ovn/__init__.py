"""OVN: its two databases, and the control sockets of its daemons."""
