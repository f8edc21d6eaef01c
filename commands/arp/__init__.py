"""ARP repopulation: from what Neutron says, or from a file."""
