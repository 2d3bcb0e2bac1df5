description: The capacity of the pathology codebooks. A large one has room for the whole walk.
model: gaitgen
retrain: tokenizer
variants:
  16 codes: {tokenizer.pathology_codes: 16}
  64 codes: {tokenizer.pathology_codes: 64}
  512 codes: {tokenizer.pathology_codes: 512}
