load_balancers:
  - name: web
    protocol: tcp
    vips:
      192.0.2.10:80: [10.0.0.5:8080, 10.0.0.6:8080]
      "[2001:db8::10]:80": ["[2001:db8:1::5]:8080"]
    groups: [edge]
  - name: dns
    protocol: udp
    vips:
      192.0.2.53:53: [10.0.0.7:53]
    groups: [edge]
  - name: legacy
    vips:
      192.0.2.20: [10.0.0.8, 10.0.0.9]
    switches: [blue]
groups:
  - name: edge
    switches: [red, blue]
    routers: [gateway]
