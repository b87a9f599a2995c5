# Each row is the mean of 5,000 samples, so 50 rows are one recording. The seven classes are those
# of the RBSO-MRFO paper. Name the files' folder with --source.
credit: >-
  Machinery Fault Database (MaFaulDa), by Ribeiro, Marins and others, of the Federal University of
  Rio de Janeiro; means as published at github.com/GabrielSan99/Mafaulda_Classification.
licence: None is stated.
subfolder: mafaulda-block-means
tables:
  files:
    normal: reduced_normal_data.csv
    6g: reduced_imbalance_6.csv
    10g: reduced_imbalance_10.csv
    15g: reduced_imbalance_15.csv
    20g: reduced_imbalance_20.csv
    25g: reduced_imbalance_25.csv
    30g: reduced_imbalance_30.csv
  recording_rows: 50
