description: The capacity of the pathology codebooks. A large one has room for the whole walk.
retrain: tokenizer
variants:
  16 codes: {tokenizer.pathology_codes: 16}
  64 codes: {tokenizer.pathology_codes: 64}
  128 codes: {tokenizer.pathology_codes: 128}
  512 codes: {tokenizer.pathology_codes: 512}
