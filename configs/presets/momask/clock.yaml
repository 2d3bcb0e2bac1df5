# MoMask on the stride clock. Beside `cpu` it shows what the clock gives, and beside gaitgen-plus what the rest does.
base: cpu
clock: true
