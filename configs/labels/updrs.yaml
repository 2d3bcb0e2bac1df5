# The gait item of the MDS-UPDRS, with the prompts of the GAITGen release.
classes:
  "0": zero
  "1": one
  "2": two
  "3": three
healthy: "0"
ordered: true
mirror: true
