# 10,000 synthetic states of a milling machine, 3.4% of them failures.
# Download ai4i2020.csv, and name its folder with --source.
credit: AI4I 2020 Predictive Maintenance Dataset, by Stephan Matzka; UCI Machine Learning Repository, data set 601.
licence: CC BY 4.0
subfolder: ai4i2020
simulated: true
table:
  file: ai4i2020.csv
  label: Machine failure
  # The kinds of failure, which between them are the label.
  drop: [TWF, HDF, PWF, OSF, RNF]
