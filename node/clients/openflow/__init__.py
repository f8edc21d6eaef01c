"""A read-only OpenFlow 1.3 client for the ``<bridge>.mgmt`` socket, which ``ovs-ofctl`` uses.

``connection`` sends multipart requests. It has no way to change a flow or to send a packet.
"""
