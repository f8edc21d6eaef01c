"""Traffic, the datapath's load and connections, from ovs-vswitchd and the kernel."""
