# The GIST pathological gait dataset. A group is one person's files from sensors 3 and 5.
archive: https://github.com/kooksung/pathological_gait_datasets/archive/1244ccefe01b64e8d32dd0065e54fa445637d78e.zip
terms: its authors state no licence. Ask them before you pass on the data, or anything made from it.
citation: >-
  K. Jun, Y. Lee, S. Lee, D. Lee and M. S. Kim, "Pathological Gait Classification Using Kinect v2 and Gated Recurrent
  Neural Networks", IEEE Access 8, 139881-139891 (2020), doi:10.1109/ACCESS.2020.3013029
label_set: gist
groups:
  p01: [240, 70c4e623ff55c4c268459e9f6ba0650d67d0eaa0cb95aae24ba8cf1d4de2e64d]
  p02: [240, f88f1295a6b3d9eac68d872a7c32f409ba873053c4cf6b969581e9f16616f1c0]
  p03: [240, c856f3b3024c80ff8f3fb1f27ce1a9b6ea3e149769552139305c6b73877ebe79]
  p04: [240, f17ff76d36ef1c85f5ac2ce20a9c88157e65845b7da85b5482a704b8f3baa65f]
  p05: [240, dd620890ca85b88df00041e0b00d69b3c2bd05d9207edd5e29a09c7ca7e955a5]
  p06: [240, 3af7cbe1913ffe5d11582b9144376a16b5c38f5d8617e2488cbfbc2793b8b3e4]
  p07: [240, 6d974594b4936ecc5ab39d99eea1a32fd52a95c12b39e3e6c677efb81c4afd7b]
  p08: [240, b3cb463a8756603aca717414ea98c324ace6e61f69b6d46682f1ead8ba69a894]
  p09: [240, 68651df26876d56d26909daf80a0d1171189ff4be3602649c9a3e17d90d265dc]
  p10: [240, a8ca521ab7129495c9dc76e7ae7404920bfdf6aee0fccc49ef524788518a3dce]
