# For your own copy of the turning-machine table of the RBSO-MRFO paper, which is not public.
# The paper does not give its columns' names: make those below match, and name its folder with
# --source. The other columns should be the current, speed, operating time and operating system.
credit: Industrial turning-machine fault data (TMFD), as described in the RBSO-MRFO paper.
licence: Not published. Ask its authors.
subfolder: tmfd
table:
  file: tmfd.csv
  # Normal, steady-state overload or transient overload.
  label: fault_type
  # Whether there is a fault, which would give the label away.
  drop: [fault]
  # A controller logged the rows one after another.
  in_time_order: true
