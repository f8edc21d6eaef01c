"""``lb apply``: makes OVN's load balancers what a file says, in few transactions."""
