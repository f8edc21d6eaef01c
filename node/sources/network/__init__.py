"""What sends no events and is too costly to read often: VLAN records, flows, NAT and sysctls."""
