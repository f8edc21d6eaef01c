"""The one way to write to an OVSDB database, be it the switch's or OVN's."""
