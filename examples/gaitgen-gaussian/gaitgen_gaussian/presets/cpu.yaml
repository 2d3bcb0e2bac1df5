stages:
  autoencoder: {steps: 2000, lr: 3.0e-3, cooldown: 0.5}
  prior: {steps: 2000, lr: 1.0e-2, cooldown: 0.5}
