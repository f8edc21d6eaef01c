"""The node's daemons, and what /proc says about them. Only this package reads /proc/PID."""

from neutop.node.clients.names import caller_name as caller_name
from neutop.node.clients.processes.process import Process as Process
from neutop.node.clients.processes.service import Service as Service
