"""What `gaitgen patch` inserts into a MoMask checkout, installed as gaitgen_ext.patches."""
