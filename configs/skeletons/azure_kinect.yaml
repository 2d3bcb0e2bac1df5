# Azure Kinect's body tracking. The pelvis is raised because the sensor's is level with the hips.
fps: 30
points: [
  PELVIS, SPINE_NAVEL, SPINE_CHEST, NECK,
  CLAVICLE_LEFT, SHOULDER_LEFT, ELBOW_LEFT, WRIST_LEFT, HAND_LEFT, HANDTIP_LEFT, THUMB_LEFT,
  CLAVICLE_RIGHT, SHOULDER_RIGHT, ELBOW_RIGHT, WRIST_RIGHT, HAND_RIGHT, HANDTIP_RIGHT, THUMB_RIGHT,
  HIP_LEFT, KNEE_LEFT, ANKLE_LEFT, FOOT_LEFT, HIP_RIGHT, KNEE_RIGHT, ANKLE_RIGHT, FOOT_RIGHT,
  HEAD, NOSE, EYE_LEFT, EAR_LEFT, EYE_RIGHT, EAR_RIGHT,
]
joints:
  pelvis: {PELVIS: 0.55, SPINE_NAVEL: 0.45}
  spine1: SPINE_NAVEL
  spine2: {SPINE_NAVEL: 0.1, SPINE_CHEST: 0.9}
  spine3: {SPINE_CHEST: 0.8, NECK: 0.2}
  neck: NECK
  head: HEAD
  collar: CLAVICLE_(side)
  shoulder: SHOULDER_(side)
  elbow: ELBOW_(side)
  wrist: WRIST_(side)
  hip: HIP_(side)
  knee: KNEE_(side)
  ankle: ANKLE_(side)
  foot: FOOT_(side)
