credit: Simulated by faultsearch. No real machine was measured.
unit_name: bearing
rig:
  bearings_per_class: 15
  recordings_per_bearing: 3
  seconds: 3
  features: [general]
