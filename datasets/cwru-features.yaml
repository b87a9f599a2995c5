# Nine time statistics of 2,300 windows: ten classes, each one 48 kHz recording at 1 hp.
credit: >-
  Case Western Reserve University Bearing Data Center; statistics as published at
  github.com/whalscjf123/Bearing.
licence: None is stated.
subfolder: cwru-features
url: https://raw.githubusercontent.com/whalscjf123/Bearing/4a1a2cde370f48177d94278f9dfc3bf6f46b24be
unit_name: bearing
table:
  file: feature_time_48k_2048_load_1.csv
  label: fault
  # The label names the recording, and its rows are consecutive windows of it.
  unit: fault
  recording: fault
  in_time_order: true
