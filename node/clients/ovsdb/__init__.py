"""OVSDB: the switch's database and OVN's."""
