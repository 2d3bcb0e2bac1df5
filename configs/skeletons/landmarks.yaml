# Marker sets named after bony landmarks: BMClab (Shida et al. 2023), Helen Hayes, and IOR/CAST.
spine:
  - {T10|TV7|TV10|MAI: 0.65, STRN|SXS: 0.35}
joints:
  pelvis:
    L.ASIS|L_IAS: 0.25
    R.ASIS|R_IAS: 0.25
    L.PSIS|L_IPS|V.Sacral|Sacrum|SACR|S2: 0.25
    R.PSIS|R_IPS|V.Sacral|Sacrum|SACR|S2: 0.25
  neck: {C7|CV7: 0.6, CLAV|SJN: 0.4}
  head:
    - {Front.Head: 0.5, Rear.Head: 0.5}
    - {L_HEAD: 0.5, R_HEAD: 0.5}
  shoulder:
    (side)SHO|(side).Shoulder|(side).Acromion|(side)_SAE|(side)_SAJ|(side)_CAJ: 0.91
    (side).ASIS|(side)_IAS: 0.04
    (side).PSIS|(side)_IPS|V.Sacral|Sacrum|SACR|S2: 0.05
  elbow:
    - {(side)EL|(side).Elbow|(side)_HLE: 0.5, (side)EM|(side).Elbow.Medial|(side).MElbow|(side)_HME: 0.5}
    - {(side)EL|(side).Elbow|(side)_HLE: 1, (other).ASIS|(other)_IAS: 0.15, (side).ASIS|(side)_IAS: -0.15}
  wrist:
    - {(side)WL|(side)_RSP: 0.5, (side)WM|(side)_USP: 0.5}
    - (side).Wrist|(side)WL|(side)WM|(side)_RSP|(side)_USP
  hip:
    hip_centre:
      front: (side).ASIS|(side)_IAS
      opposite: (other).ASIS|(other)_IAS
      back: [L.PSIS|L_IPS|V.Sacral|Sacrum|SACR|S2, R.PSIS|R_IPS|V.Sacral|Sacrum|SACR|S2]
      knee: (side).Knee|(side)_FLE
  knee:
    - {(side).Knee|(side)_FLE: 0.5, (side).Knee.Medial|(side).MKnee|(side)_FME: 0.5}
    - {(side).Knee|(side)_FLE: 1, (other).ASIS|(other)_IAS: 0.24, (side).ASIS|(side)_IAS: -0.24}
  ankle:
    - {(side).Ankle|(side)_FAL: 0.5, (side).Ankle.Medial|(side).MAnkle|(side)_TAM: 0.5}
    - {(side).Ankle|(side)_FAL: 1, (other).ASIS|(other)_IAS: 0.17, (side).ASIS|(side)_IAS: -0.17}
  foot:
    - {(side).MT1|(side)_FM1: 0.5, (side).MT5|(side)_FM5: 0.5}
    - (side).MT2|(side)_FM2|(side).Toe
