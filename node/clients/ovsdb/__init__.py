"""The client for the OVSDB databases of Open vSwitch and OVN."""
