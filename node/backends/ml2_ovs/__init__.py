"""ML2/OVS: the L2 agent wires ports, and reports them over RPC."""
