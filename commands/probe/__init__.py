"""``probe``: how fast this node brings ports up, measured on a scratch switch."""
