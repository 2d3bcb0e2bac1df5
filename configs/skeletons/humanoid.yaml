# Animation rigs: Mixamo, MotionBuilder, CMU, Xsens, Rokoko, Perception Neuron, Unreal, Biped, Daz, SimBiCon and
# Bandai Namco.
# Order matters. "Shoulder" is the collar bone where a rig also has an upper arm, and "Foot" is the ankle unless a rig
# names one.
spine: [
  LowerBack, Ab, Abdomen, Abdomen2, Waist, UpperBack, Thorax,
  Spine, Spine1|Spine01, Spine2|Spine02, Spine3|Spine03, Spine4|Spine04, Spine5|Spine05,
  Chest, Chest1, Chest2, Chest3, Chest4, UpperChest, Pelvis_LowerBack, LowerBack_Torso,
]
joints:
  pelvis: [Hips, Pelvis, Hip, RootJoint]
  neck: [Neck, Neck1, Neck01, LowerNeck, NeckTwist01, Torso_Head]
  head: [Head, Torso_Head_End]
  collar: [
    (side)Collar, Collar(side), (side)Clavicle, Clavicle(side), (side)Torso_Clavicle, (side)Shoulder, Shoulder(side),
  ]
  shoulder: [
    (side)UpperArm, UpperArm(side), (side)UpArm, (side)Arm, Arm(side), (side)Shldr, (side)ShldrBend, (side)Humerus,
    (side)Shoulder, Shoulder(side),
  ]
  elbow: [
    (side)ForeArm, ForeArm(side), (side)ForeArmBend, (side)LowerArm, LowerArm(side), (side)LowArm, (side)Radius,
    (side)Elbow, Elbow(side),
  ]
  wrist: [(side)Wrist, Wrist(side), (side)Hand, Hand(side)]
  hip: [
    (side)UpLeg, UpLeg(side), (side)UpperLeg, UpperLeg(side), (side)Thigh, Thigh(side), (side)ThighBend, (side)Femur,
    (side)Hip, Hip(side), (side)Leg,
  ]
  knee: [
    (side)Knee, Knee(side), (side)LowerLeg, LowerLeg(side), (side)LowLeg, (side)Shin, Shin(side), (side)Calf,
    Calf(side), (side)Tibia, (side)Leg, Leg(side),
  ]
  ankle: [(side)Ankle, Ankle(side), (side)Foot, Foot(side)]
  foot: [
    (side)ToeBase, ToeBase(side), (side)Toe, Toe(side), (side)Toes, Toes(side), (side)Toe0, Ball(side),
    (side)ToeJoint, (side)ForeFoot,
    (side)Foot, Foot(side), (side)Foot_End, Foot(side)_End, (side)Ankle_End, Ankle(side)_End,
  ]
