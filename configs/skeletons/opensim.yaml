# The marker sets of OpenSim's gait models: gait2392 with its variants, and Rajagopal's and Hamner's full bodies.
# Trochanters come before Bell's regression because arms and belts hide the iliac spines: a hip is then a quarter of the
# way from one trochanter to the other.
# gait2392's walking trials have clusters and no marker on knee or ankle. The last weights of those two joints were
# fitted to OpenSim's example subject, and hold as far as the clusters are placed alike.
joints:
  pelvis:
    - {L.Great.Tro: 0.25, R.Great.Tro: 0.25, L.Iliac.Crest: 0.25, R.Iliac.Crest: 0.25}
    - {L.ASIS|LASI: 0.25, R.ASIS|RASI: 0.25, V.Sacral|LPSI: 0.25, V.Sacral|RPSI: 0.25}
  head:
    - {L.Temple: 0.5, R.Temple: 0.5}
    - {Top.Head: 0.6, L.Acromium: 0.2, R.Acromium: 0.2}
  shoulder:
    - (side)SJC
    - {(side).Acromium: 0.91, (side).Great.Tro: 0.09}
    - {(side).Acromium|(side)ACR: 0.91, (side).ASIS|(side)ASI: 0.04, V.Sacral|(side)PSI: 0.05}
  elbow:
    - (side)EJC
    - {(side)LEL: 0.5, (side)MEL: 0.5}
    - {(side).Elbow|(side)LEL: 1, (other).Acromium|(other)ACR: 0.1, (side).Acromium|(side)ACR: -0.1}
  wrist:
    - {(side).Wrist.Lat|(side)FAradius: 0.5, (side).Wrist.Med|(side)FAulna: 0.5}
  hip:
    - (side)HJC
    - {(side).Great.Tro: 0.75, (other).Great.Tro: 0.25}
    - hip_centre:
        front: (side).ASIS|(side)ASI
        opposite: (other).ASIS|(other)ASI
        back: [V.Sacral|L.PSIS|LPSI, V.Sacral|R.PSIS|RPSI]
        knee: (side).Knee.Lat|(side)LFC|(side).Shank.Upper
  knee:
    - (side)KJC
    - {(side).Knee.Lat|(side)LFC: 0.5, (side).Knee.Med|(side)MFC: 0.5}
    - {(side).Knee.Lat: 1, (other).Great.Tro: 0.15, (side).Great.Tro: -0.15}
    - {(side).Knee.Lat|(side)LFC: 1, (other).ASIS|(other)ASI: 0.24, (side).ASIS|(side)ASI: -0.24}
    - (side).Thigh.Upper: 0.06
      (side).Thigh.Rear: 0.24
      (side).Shank.Upper: 0.54
      (side).Shank.Front: 0.21
      (side).Shank.Rear: 0.14
      (side).Heel: -0.15
      (side).ASIS: -0.33
      (other).ASIS: 0.29
  ankle:
    - (side)AJC
    - {(side).Ankle.Lat|(side)LMAL: 0.5, (side).Ankle.Med|(side)MMAL: 0.5}
    - {(side).Ankle.Lat: 1, (other).Great.Tro: 0.1, (side).Great.Tro: -0.1}
    - {(side).Ankle.Lat|(side)LMAL: 1, (other).ASIS|(other)ASI: 0.17, (side).ASIS|(side)ASI: -0.17}
    - (side).Heel: 0.41
      (side).Midfoot.Sup: 0.24
      (side).Midfoot.Lat: 0.23
      (side).Shank.Front: 0.05
      (side).Shank.Rear: 0.09
      (side).ASIS: -0.08
      (other).ASIS: 0.06
  foot:
    - {(side).Toe.Tip: 0.75, (side).Heel.Lat|(side).Heel: 0.25}  # first, as the side of a shoe is often hidden
    - {(side).Toe.Lat: 0.5, (side).Toe.Med: 0.5}
    - (side)TOE|(side).Toe.Med|(side).Toe.Lat
