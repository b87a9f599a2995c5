# Healthy, inner-race, outer-race and ball faults at both ends of the motor, at loads of 0 to 3 hp.
# The catalog takes the sensor at the faulty end, and the drive end's for the healthy bearing.
# A unit is one physical bearing: its four loads stay on one side of the split.
credit: Case Western Reserve University Bearing Data Center, engineering.case.edu/bearingdatacenter.
url: https://engineering.case.edu/sites/default/files
# Copies of this collection are seldom complete.
allow_missing: true
unit_name: bearing
recordings:
  catalog: cwru.csv
  # The healthy recordings and 174.mat are at 48 kHz, the others at 12 kHz.
  rate: 12000
  window: 4096
