# The bony landmarks that Xsens MVN writes to C3D and TRC. Its BVH files have the names in humanoid.yaml.
spine:
  - {pT8SpinalProcess: 0.65, pPX: 0.35}
joints:
  pelvis: {pLeftASI: 0.25, pRightASI: 0.25, pSacrum: 0.5}
  neck: {pC7SpinalProcess: 0.6, pIJ: 0.4}
  head:
    - {pLeftAuricularis: 0.5, pRightAuricularis: 0.5}
  shoulder: {p(side)Acromion: 0.91, p(side)GreaterTrochanter: 0.09}
  elbow: {p(side)ArmLatEpicondyle: 0.5, p(side)ArmMedEpicondyle: 0.5}
  wrist: {p(side)UlnarStyloid: 0.5, p(side)RadialStyloid: 0.5}
  hip: {p(side)GreaterTrochanter: 0.75, p(other)GreaterTrochanter: 0.25}
  knee: {p(side)KneeLatEpicondyle: 0.5, p(side)KneeMedEpicondyle: 0.5}
  ankle: {p(side)LatMalleolus: 0.5, p(side)MedMalleolus: 0.5}
  foot:
    - {p(side)FirstMetatarsal: 0.5, p(side)FifthMetatarsal: 0.5}
    - p(side)Toe
