// Draws one pose on a 2D canvas. Each body part is the outline around some spheres, painted from far to near.
const drawFigure = (() => {
  const [PELVIS, SPINE1, SPINE3, NECK, HEAD] = [0, 3, 9, 12, 15];
  const [HIP, KNEE, ANKLE, FOOT, SHOULDER, ELBOW, WRIST] = [1, 4, 7, 10, 16, 18, 20]; // the right one is next
  const TRUNK = "212 12%"; // hue and saturation
  const SIDES = ["--left", "--right"].map((name) => getComputedStyle(document.documentElement).getPropertyValue(name));
  const DISTANCE = 5, EYE_LEVEL = 0.88, GRID = 0.5, FLOOR_RADIUS = 3;

  const mix = (a, b, share) => a.map((value, axis) => value + (b[axis] - value) * share);
  const move = (a, direction, amount) => a.map((value, axis) => value + direction[axis] * amount);
  const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  const towards = (a, b) => {
    const offset = move(b, a, -1), size = Math.hypot(...offset) || 1;
    return offset.map((value) => value / size);
  };

  // A part is a colour and a chain of sections. A section is a list of spheres, each [centre, radius].
  // A part that was not recorded has no sections.
  function bodyParts(at, unseen) {
    const across = towards(at[SHOULDER + 1], at[SHOULDER]), ahead = [-across[2], 0, across[0]];
    const wide = (centre, half, radius) => [half, -half].map((side) => [move(centre, across, side), radius]);
    const both = (joint, radius) => [[at[joint], radius], [at[joint + 1], radius]];
    const head = move(at[HEAD], towards(at[SPINE3], at[HEAD]), 0.05);
    const chin = move(move(head, ahead, 0.045), [0, 1, 0], -0.065);
    const parts = unseen.includes("trunk") ? [[TRUNK, [both(HIP, 0.085), [[at[PELVIS], 0.085]]]], [TRUNK, []]] : [
      [TRUNK, [both(HIP, 0.085), wide(at[SPINE1], 0.045, 0.085), wide(at[SPINE3], 0.05, 0.105),
               [...both(SHOULDER, 0.05), [at[NECK], 0.05]], [[at[NECK], 0.046]], [[at[HEAD], 0.044]]]],
      [TRUNK, [[[head, 0.09]], [[chin, 0.047]]]],
    ];
    SIDES.forEach((colour, side) => {
      const [hip, knee, ankle, foot, shoulder, elbow, wrist] =
        [HIP, KNEE, ANKLE, FOOT, SHOULDER, ELBOW, WRIST].map((joint) => at[joint + side]);
      const limb = (...spheres) => parts.push([colour, spheres.map((sphere) => [sphere])]);
      const toe = move(mix(ankle, foot, 1.15), [0, 1, 0], 0.03), heel = move(mix(ankle, toe, -0.12), towards(knee, ankle), 0.03);
      const shoe = [[heel, 0.036], [toe, 0.024]], hand = [[mix(elbow, wrist, 1.22), 0.033], [mix(elbow, wrist, 1.45), 0.02]];
      limb([hip, 0.078], [knee, 0.054], [mix(knee, ankle, 0.3), 0.055], [ankle, 0.033], ...(unseen.includes("toes") ? [] : shoe));
      limb(...(unseen.includes("arms") ? [] : [[shoulder, 0.05], [elbow, 0.037], [wrist, 0.025], ...hand]));
    });
    return parts;
  }

  // From the world to [x, y, pixels per metre]. At yaw 0 the camera sees the walker's right side.
  function camera(width, height, target, { yaw, pitch }) {
    const back = [-Math.cos(pitch) * Math.cos(yaw), Math.sin(pitch), Math.cos(pitch) * Math.sin(yaw)];
    const up = [Math.sin(pitch) * Math.cos(yaw), Math.cos(pitch), -Math.sin(pitch) * Math.sin(yaw)];
    const right = [Math.sin(yaw), 0, Math.cos(yaw)], focal = DISTANCE * Math.min(height / 2.2, width / 1.3);
    return ([x, y, z]) => {
      const offset = [x - target[0], y - EYE_LEVEL, z - target[2]];
      const scale = focal / Math.max(DISTANCE - dot(offset, back), 0.5);
      return [width / 2 + scale * dot(offset, right), height / 2 - scale * dot(offset, up), scale];
    };
  }

  // Adds each pair of neighbouring sections to one path, as the convex outline of their circles [x, y, radius].
  function outline(sections, path = new Path2D()) {
    for (let index = 1; index < sections.length; index++) {
      const circles = [...sections[index - 1], ...sections[index]];
      for (let step = 0; step <= 36; step++) {
        const cos = Math.cos(step * Math.PI / 18), sin = Math.sin(step * Math.PI / 18);
        const reach = ([x, y, radius]) => x * cos + y * sin + radius;
        const [x, y, radius] = circles.reduce((a, b) => (reach(b) > reach(a) ? b : a));
        path[step ? "lineTo" : "moveTo"](x + radius * cos, y + radius * sin);
      }
    }
    return path;
  }

  function drawFloor(context, project, target) {
    const count = FLOOR_RADIUS / GRID, [x0, z0] = [target[0], target[2]].map((v) => Math.round(v / GRID) * GRID);
    for (let i = -count; i <= count; i++) {
      for (let j = -count; j <= count; j++) {
        const x = x0 + i * GRID, z = z0 + j * GRID;
        const near = 1 - Math.hypot(x - target[0], z - target[2]) / (FLOOR_RADIUS - GRID);
        if (near <= 0) continue;
        context.strokeStyle = `hsl(212 18% 45% / ${0.5 * near})`;
        context.beginPath();
        for (const [dx, dz] of [[0, GRID], [0, 0], [GRID, 0]]) context.lineTo(...project([x + dx, 0, z + dz]).slice(0, 2));
        context.stroke();
      }
    }
  }

  return (context, joints, target, view, unseen = []) => {
    const { width, height } = context.canvas, project = camera(width, height, target, view), parts = bodyParts(joints, unseen);
    const circles = (sections, change) => sections.map((spheres) => spheres.map((sphere) => {
      const [centre, radius] = change(sphere), [x, y, scale] = project(centre);
      return [x, y, radius * scale];
    }));
    context.clearRect(0, 0, width, height);
    context.lineWidth = Math.max(height / 350, 1);
    context.lineJoin = "round";
    drawFloor(context, project, target);

    const shadow = new Path2D(), onFloor = ([[x, y, z], radius]) => [[x + 0.3 * y, 0, z - 0.15 * y], 0.5 * radius];
    for (const [, sections] of parts) outline(circles(sections, onFloor), shadow);
    context.fillStyle = "hsl(212 25% 30% / 0.16)";
    context.fill(shadow);

    // Limbs cross only when seen from the side, so where they hang from counts for more than where they swing to.
    const nearness = (joint) => joints[joint][2] * Math.sin(view.yaw) - joints[joint][0] * Math.cos(view.yaw);
    const leg = (side) => 3 * nearness(HIP + side) + nearness(KNEE + side);
    const hidden = (joint) => nearness(joint) < nearness(SPINE3) - 0.05;
    const [trunk, head, leftLeg, leftArm, rightLeg, rightArm] = parts;
    const arms = (behind) => [leftArm, rightArm].filter((_, side) => hidden(SHOULDER + side) === behind);
    const legs = leg(0) < leg(1) ? [leftLeg, rightLeg] : [rightLeg, leftLeg];
    for (const [colour, sections] of [...arms(true), ...legs, trunk, head, ...arms(false)]) {
      // Ever smaller and lighter copies, shifted towards the light, round the part off.
      const flat = circles(sections, (sphere) => sphere);
      for (let layer = 0; layer < 7; layer++) {
        const inset = layer ? 0.07 + 0.016 * layer ** 2 : 0;
        const shrink = ([x, y, radius]) => [x - 0.3 * inset * radius, y - 0.3 * inset * radius, radius * (1 - inset)];
        context.fillStyle = `hsl(${colour} ${(colour === TRUNK ? 52 : 42) + (layer ? 3.2 * layer : -6)}%)`;
        context.fill(outline(flat.map((section) => section.map(shrink))));
      }
    }
  };
})();
