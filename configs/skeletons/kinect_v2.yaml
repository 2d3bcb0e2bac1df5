# Kinect v2 and NTU RGB+D. The pelvis is raised because the sensor's hips are level with SpineBase.
fps: 30
points: [
  SpineBase, SpineMid, Neck, Head,
  ShoulderLeft, ElbowLeft, WristLeft, HandLeft, ShoulderRight, ElbowRight, WristRight, HandRight,
  HipLeft, KneeLeft, AnkleLeft, FootLeft, HipRight, KneeRight, AnkleRight, FootRight,
  SpineShoulder, HandTipLeft, ThumbLeft, HandTipRight, ThumbRight,
]
joints:
  pelvis: {SpineBase: 0.7, SpineMid: 0.3}
  spine1: {SpineBase: 0.3, SpineMid: 0.7}
  spine2: {SpineMid: 0.85, SpineShoulder: 0.15}
  spine3: {SpineMid: 0.65, SpineShoulder: 0.35}
  neck: Neck
  head: Head
  collar: {SpineShoulder: 0.5, Shoulder(side): 0.5}
  shoulder: Shoulder(side)
  elbow: Elbow(side)
  wrist: Wrist(side)
  hip: Hip(side)
  knee: Knee(side)
  ankle: Ankle(side)
  foot: Foot(side)
