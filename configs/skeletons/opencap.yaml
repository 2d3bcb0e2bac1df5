# The anatomical markers that OpenCap and Pose2Sim's marker augmentation add to a TRC file.
# Without them, the video keypoints (RHip, RKnee, RBigToe, ...) are used.
joints:
  pelvis: {L.ASIS_study: 0.25, r.ASIS_study: 0.25, L.PSIS_study: 0.25, r.PSIS_study: 0.25}
  shoulder: (side)Shoulder
  elbow: [{(side)_lelbow_study: 0.5, (side)_melbow_study: 0.5}, (side)Elbow]
  wrist: [{(side)_lwrist_study: 0.5, (side)_mwrist_study: 0.5}, (side)Wrist]
  hip: [(side)HJC_study, (side)Hip]
  knee: [{(side)_knee_study: 0.5, (side)_mknee_study: 0.5}, (side)Knee]
  ankle: [{(side)_ankle_study: 0.5, (side)_mankle_study: 0.5}, (side)Ankle]
  foot:
    - {(side)_toe_study: 0.65, (side)_5meta_study: 0.35}
    - {(side)BigToe: 0.5, (side)SmallToe: 0.5}
    - (side)BigToe
