# The six acted gaits of the GIST pathological gait dataset. They are one-sided, so they are never mirrored.
classes:
  normal: a person walks normally
  antalgic: a person limps to spare a painful leg
  lurch: a person walks with the trunk lurching backwards
  steppage: a person walks lifting one knee high to clear a dropped foot
  stiff_legged: a person walks swinging one stiff leg outwards
  trendelenburg: a person walks with one hip dropping and the trunk leaning
healthy: normal
