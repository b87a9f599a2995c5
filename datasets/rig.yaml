credit: Simulated by faultsearch. No real machine was measured.
unit_name: bearing
rig:
  bearings_per_class: 15
  recordings_per_bearing: 3
  seconds: 3
  # The demo is about tuning, and features from the physics would leave it little to gain.
  features: [general]
