"""ML2/OVN: ovn-controller wires ports, from the southbound database."""
