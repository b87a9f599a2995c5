# The raw archive: 1,951 recordings of 5 s. Unpack it, and name its folder with --source.
credit: >-
  Machinery Fault Database (MaFaulDa), by Ribeiro, Marins and others, of the Federal University of
  Rio de Janeiro.
licence: None is stated.
subfolder: mafaulda
# The folders within a class are its weights or offsets, such as 6g.
unit_name: severity level
recordings:
  classes:
    normal: normal
    imbalance: imbalance
    horizontal-misalignment: horizontal-misalignment
    vertical-misalignment: vertical-misalignment
    underhang-ball: underhang/ball_fault
    underhang-cage: underhang/cage_fault
    underhang-outer: underhang/outer_race
    overhang-ball: overhang/ball_fault
    overhang-cage: overhang/cage_fault
    overhang-outer: overhang/outer_race
  # The six accelerometers. Column 1 is the tachometer, and 8 the microphone.
  channels: [2, 3, 4, 5, 6, 7]
  named_by_shaft_hz: true
  source_rate: 50000
  rate: 50000
  seconds: 1
