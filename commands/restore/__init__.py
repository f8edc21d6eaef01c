"""Small cures that can be undone: a port's tag, a router's forwarding, and an OVN MAC binding."""
