# MediaPipe's 33 pose landmarks. Its foot index is the tip of the toes, so our foot is a little behind it.
points: [
  nose, left_eye_inner, left_eye, left_eye_outer, right_eye_inner, right_eye, right_eye_outer,
  left_ear, right_ear, mouth_left, mouth_right,
  left_shoulder, right_shoulder, left_elbow, right_elbow, left_wrist, right_wrist,
  left_pinky, right_pinky, left_index, right_index, left_thumb, right_thumb,
  left_hip, right_hip, left_knee, right_knee, left_ankle, right_ankle,
  left_heel, right_heel, left_foot_index, right_foot_index,
]
joints:
  head: {left_ear: 0.5, right_ear: 0.5}
  shoulder: (side)_shoulder
  elbow: (side)_elbow
  wrist: (side)_wrist
  hip: (side)_hip
  knee: (side)_knee
  ankle: (side)_ankle
  foot: {(side)_foot_index: 0.8, (side)_heel: 0.2}
