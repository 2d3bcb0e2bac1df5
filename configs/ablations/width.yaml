description: The channels of the tokenizer's convolutions.
retrain: tokenizer
variants:
  width 128: {tokenizer.width: 128}
  width 256: {tokenizer.width: 256}
  width 512: {tokenizer.width: 512}
  width 1024: {tokenizer.width: 1024}
