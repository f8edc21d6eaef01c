"""All that differs between ML2/OVS and ML2/OVN."""
