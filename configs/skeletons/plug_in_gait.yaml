# Vicon's full-body Plug-in Gait, with CGM2's medial markers and the waist markers of its animation sets.
# Joint centres that the lab's software stored come first. Without a medial marker, a lateral one is moved inwards
# along the pelvis or the shoulders.
spine:
  - {T10: 0.65, STRN: 0.35}
joints:
  pelvis: {LASI|LFWT: 0.25, RASI|RFWT: 0.25, LPSI|LBWT|SACR|VSAC: 0.25, RPSI|RBWT|SACR|VSAC: 0.25}
  neck: {C7: 0.6, CLAV: 0.4}
  head:
    - {LFHD: 0.25, RFHD: 0.25, LBHD: 0.25, RBHD: 0.25}
  shoulder:
    - (side)SJC|(side)CLO
    - {(side)SHO: 0.91, (side)ASI|(side)FWT: 0.04, (side)PSI|(side)BWT|SACR|VSAC: 0.05}
  elbow:
    - (side)EJC|(side)HUO
    - {(side)ELB: 0.5, (side)MEP|(side)ELM: 0.5}
    - {(side)ELB: 1, (other)SHO: 0.1, (side)SHO: -0.1}
  wrist:
    - (side)WJC|(side)RAO
    - {(side)WRA: 0.5, (side)WRB: 0.5}
    - (side)WRA|(side)WRB|(side)WRI|(side)WRS
  hip:
    - (side)HJC|(side)FEP
    - hip_centre:
        front: (side)ASI|(side)FWT
        opposite: (other)ASI|(other)FWT
        back: [LPSI|LBWT|SACR|VSAC, RPSI|RBWT|SACR|VSAC]
        knee: (side)KNE
  knee:
    - (side)KJC|(side)FEO
    - {(side)KNE: 0.5, (side)KNM|(side)MKN|(side)MKNE: 0.5}
    - {(side)KNE: 1, (other)ASI|(other)FWT: 0.24, (side)ASI|(side)FWT: -0.24}
  ankle:
    - (side)AJC|(side)TIO
    - {(side)ANK: 0.5, (side)MED|(side)MMA|(side)MANK: 0.5}
    - {(side)ANK: 1, (other)ASI|(other)FWT: 0.17, (side)ASI|(side)FWT: -0.17}
  foot: (side)TOE
