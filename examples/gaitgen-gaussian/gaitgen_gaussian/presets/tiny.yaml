latent: 8
stages:
  autoencoder: {steps: 4, batch: 8}
  prior: {steps: 4, batch: 8}
