"""ARP repopulation: from Neutron's ports, or from a file."""
