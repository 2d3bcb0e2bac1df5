base: cpu
