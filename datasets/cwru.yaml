# Healthy, inner-race, outer-race and ball faults at both ends of the motor, at loads of 0 to 3 hp.
# The catalog takes the sensor at the faulty end, and the drive end's for the healthy bearing.
# Speeds are the nominal ones of the loads: 279.mat states one that its signal belies.
# A unit is one physical bearing: its four loads stay on one side of the split.
credit: Case Western Reserve University Bearing Data Center, engineering.case.edu/bearingdatacenter.
url: https://engineering.case.edu/sites/default/files
licence: None is stated. The university offers the files for free download.
subfolder: cwru
# Copies of this collection are seldom complete.
allow_missing: true
unit_name: bearing
recordings:
  catalog: cwru.csv
  # The healthy recordings and 174.mat are at 48 kHz, the others at 12 kHz. Under both rates,
  # every recording passes the same filter.
  rate: 9600
  # About 30 turns of the shaft.
  seconds: 1
