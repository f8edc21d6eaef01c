"""Sends UDP at a steady rate: ``sender.py ADDRESS PACKETS_A_SECOND SIZE PORTS``.

With more than one port, each packet goes to the next one. It ends when its input is closed, and
then prints how many packets it sent in a second.
"""

import select
import socket
import sys
import time

UDP_SEGMENT = 103


def main():
    address, (rate, size, ports) = sys.argv[1], map(int, sys.argv[2:])
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    burst = 40 if rate > 10_000 and ports == 1 else 1
    if burst > 1:  # The kernel then cuts one write into packets, which is far cheaper.
        sock.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, size)
    began, sent, data = time.monotonic(), 0, bytes(size * burst)
    print("sending", flush=True)
    while not select.select([sys.stdin], [], [], 0.005)[0]:
        due = int((time.monotonic() - began) * rate) - sent
        for _ in range(min(due // burst, 2000)):
            sock.sendto(data, (address, 1024 + sent % ports))
            sent += burst
    print(sent / (time.monotonic() - began))


if __name__ == "__main__":
    main()
