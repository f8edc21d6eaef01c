"""What a trace reads, on demand: the switch, namespaces, dnsmasq's files and southbound."""
