subports:
  - port: db-1
    vlan: 100
  - port: 5b0c8e0e-6f0d-4a57-9d0b-3c1f2a7e9b11
    vlan: 1200
  - network: tenants
    name: café-1
    vlan: 300
  - network: tenants
