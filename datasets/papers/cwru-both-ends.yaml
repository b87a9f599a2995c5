# The 40 of those recordings that have the fan end's sensor too, as windows of two channels.
credit: Case Western Reserve University Bearing Data Center, engineering.case.edu/bearingdatacenter.
url: https://engineering.case.edu/sites/default/files
licence: None is stated. The university offers the files for free download.
subfolder: cwru
allow_missing: true
unit_name: bearing
recordings:
  catalog: cwru-both-ends.csv
  rate: 9600
  window: 2048
  overlap: 0.5
  features: [plain]
