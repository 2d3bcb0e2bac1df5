# Human3.6M's 17 joints, as VideoPose3D and MotionBERT write them. Of the legs the right is first, of the arms the left.
# There are no toes. The pelvis is raised because theirs is level with the hips.
points: [
  root, right_hip, right_knee, right_ankle, left_hip, left_knee, left_ankle, belly, neck_base, nose, head_top,
  left_shoulder, left_elbow, left_wrist, right_shoulder, right_elbow, right_wrist,
]
spine: [belly]
joints:
  pelvis: {root: 0.65, belly: 0.35}
  neck: neck_base
  head: {neck_base: 0.35, nose: 0.3, head_top: 0.35}
  shoulder: (side)_shoulder
  elbow: (side)_elbow
  wrist: (side)_wrist
  hip: (side)_hip
  knee: (side)_knee
  ankle: (side)_ankle
