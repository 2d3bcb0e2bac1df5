# Our own 22 joints, which HumanML3D shares. SMPL, SMPL-H and SMPL-X arrays begin with them.
points: [
  pelvis, left_hip, right_hip, spine1, left_knee, right_knee, spine2, left_ankle, right_ankle, spine3,
  left_foot, right_foot, neck, left_collar, right_collar, head,
  left_shoulder, right_shoulder, left_elbow, right_elbow, left_wrist, right_wrist,
]
widths: [22, 24, 45, 52, 55, 73, 127]
joints:
  pelvis: pelvis
  spine1: spine1
  spine2: spine2
  spine3: spine3
  neck: neck
  head: head
  collar: (side)_collar
  shoulder: (side)_shoulder
  elbow: (side)_elbow
  wrist: (side)_wrist
  hip: (side)_hip
  knee: (side)_knee
  ankle: (side)_ankle
  foot: (side)_foot
