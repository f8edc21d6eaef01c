"""The Neutron API, through openstacksdk."""
