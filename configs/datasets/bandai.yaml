# The walks of the Bandai Namco Research Motiondataset 2. A group is the BVH files of one kind of path.
archive: https://github.com/BandaiNamcoResearchInc/Bandai-Namco-Research-Motiondataset/archive/74ead3ba1ae4696404e6086233779f60de8bf9ef.zip
terms: >-
  CC BY-NC 4.0 (https://creativecommons.org/licenses/by-nc/4.0/), copyright 2022 Bandai Namco Research Inc. Give
  credit, and make no commercial use of it.
citation: >-
  M. Kobayashi, C.-C. Liao, K. Inoue, S. Yojima and M. Takahashi, "Motion Capture Dataset for Practical Use of AI-based
  Motion Editing and Stylization", arXiv:2306.08861 (2023)
groups:
  left: [236, 5cd76855df43624a9c8a187f72f82a0dc6096057b6665cbcfa0c634049cb4899]
  right: [234, 00014c1d65399fd19ae06fc2aab108d074e5f638d4258a61f3a8b6b8ce729255]
  straight: [175, c7e42a855dfd60238ca56dbb9aed4c893435b587921286d5bd98c23df3cba99b]
