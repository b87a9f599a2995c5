# The 48 recordings at 12 kHz or healthy with a drive-end bearing, in windows of one second.
credit: Case Western Reserve University Bearing Data Center, engineering.case.edu/bearingdatacenter.
url: https://engineering.case.edu/sites/default/files
licence: None is stated. The university offers the files for free download.
subfolder: cwru
allow_missing: true
unit_name: bearing
recordings:
  catalog: cwru-drive-end.csv
  # Under both 12 and 48 kHz, so that every recording passes the same filter.
  rate: 9600
  seconds: 1
  first_seconds: 10
  features: [plain]
