# Put the MAT files of github.com/mathworks/RollingElementBearingFaultDiagnosis-Data in one folder,
# and name it with --source. Each file states its own rate.
credit: MFPT bearing fault data, by Eric Bechhoefer.
licence: CC BY-NC-SA 4.0
subfolder: mfpt
allow_missing: true
unit_name: bearing
recordings:
  catalog: mfpt.csv
  channels: [gs]
  rpm: 1500
  # 8 rollers of 0.235 in on a pitch of 1.245 in.
  bearing: [4.755, 3.245, 2.5546, 0.4056]
