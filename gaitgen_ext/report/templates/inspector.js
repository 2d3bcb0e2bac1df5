// Two chosen walks with their toe traces and paths, for inspector.html. The walks are those of the page's overview.
class Inspector extends Player {
  static SIDES = ["left", "right"];
  static ANKLE = 7;
  static TOE = 10; // the right one is next

  // `walks` are {label, packed}, and `chosen` the indices of those to start with.
  constructor(root, walks, chosen) {
    super(root);
    const labels = [...new Set(walks.map(({ label }) => label))];
    const choose = () => this.show(this.figures.map((figure) => walks[figure.querySelector(".walk").value]?.packed));
    this.figures.forEach((figure, slot) => {
      const [filter, list] = figure.querySelectorAll("select");
      filter.append(new Option("all classes", ""), ...labels.map((label, index) => new Option(label, index)));
      const fill = (wanted) => {
        const options = walks.flatMap(({ label, packed }, index) =>
          !filter.value || label === labels[filter.value] ? [new Option(packed.caption, index, false, index === wanted)] : []);
        list.replaceChildren(...options, ...(slot ? [new Option("none", "", false, wanted === undefined)] : []));
      };
      fill(chosen[slot]);
      filter.addEventListener("change", () => {
        fill(Number(list.value));
        choose();
      });
      list.addEventListener("change", choose);
      figure.querySelectorAll(".height svg, .speed svg").forEach((trace) => trace.addEventListener("click", (event) => {
        const box = trace.getBoundingClientRect();
        this.seek(this.seconds * (event.clientX - box.left) / box.width);
      }));
    });
    this.labelOf = new Map(walks.map(({ label, packed }) => [packed, label]));
    choose();
  }

  // Each toe's height and ground speed in every frame, and the pelvis from above with the start facing right.
  static measure(clip) {
    const joint = clip.unseen.includes("toes") ? Inspector.ANKLE : Inspector.TOE;
    const track = (index) => Array.from({ length: clip.last + 1 }, (_, frame) => clip.joint(index, frame / clip.fps));
    const feet = [track(joint), track(joint + 1)];
    const speed = (foot) => foot.map((_, frame) => {
      const before = Math.max(frame - 1, 0), after = Math.min(frame + 1, clip.last);
      return Math.hypot(foot[after][0] - foot[before][0], foot[after][2] - foot[before][2]) * clip.fps / (after - before || 1);
    });
    return {
      name: joint === Inspector.TOE ? "Toe" : "Ankle",
      height: feet.map((foot) => foot.map(([, y]) => 100 * y)),
      speed: feet.map(speed),
      paths: [...feet, track(0)].map((points) => points.map(([x, , z]) => [z, -x])),
    };
  }

  show(packed) {
    super.show(packed);
    this.packed = packed;
    const traces = this.clips.map((clip) => clip && (clip.traces ??= Inspector.measure(clip)));
    const range = (values) => [Math.min(0, ...values), Math.max(...values, 0.1)];
    const line = (points, kind) => `<polyline class="${kind}" points="${points.join(" ")}"/>`;
    this.figures.forEach((figure, slot) => {
      const own = traces[slot], fill = (kind, title, drawing) => {
        figure.querySelector(`.${kind} small`).textContent = title;
        figure.querySelector(`.${kind} svg`).innerHTML = drawing;
      };
      figure.classList.toggle("empty", !own);
      if (!own) return;
      for (const [kind, unit, digits] of [["height", "cm", 0], ["speed", "m/s", 1]]) {
        const [low, high] = range(traces.flatMap((one) => one?.[kind].flat() ?? []));
        const y = (value) => 97 - 94 * (value - low) / (high - low), x = (frame) => 100 * frame / this.clips[slot].fps / this.seconds;
        const feet = own[kind].map((values, side) => line(values.map((value, frame) => [x(frame), y(value)]), Inspector.SIDES[side]));
        const ends = [low, high].map((value) => Number(value.toFixed(digits)) || 0).join(" to ");
        fill(kind, `${own.name} ${kind}, ${ends} ${unit}`, `${line([[0, y(0)], [100, y(0)]], "zero")}${feet.join("")}<line class="now" y2="100"/>`);
      }
      const [[left, right], [top, bottom]] = [0, 1].map((axis) => range(own.paths.flat().map((point) => point[axis])));
      const travel = Math.hypot(...own.paths[2].at(-1).map((value, axis) => value - own.paths[2][0][axis]));
      const paths = own.paths.map((points, index) => line(points, Inspector.SIDES[index] ?? "pelvis"));
      fill("path", `Path, ends ${travel.toFixed(1)} m away`, `${paths.join("")}<line class="here"/>`);
      figure.querySelector(".path svg").setAttribute("viewBox", [left - 0.2, top - 0.2, right - left + 0.4, bottom - top + 0.4].join(" "));
    });
    this.draw();
  }

  draw() {
    super.draw();
    this.figures.forEach((figure, slot) => {
      const clip = this.clips[slot], here = figure.querySelector(".here");
      if (!clip || !here) return;
      const time = this.timeIn(clip), [x, , z] = clip.joint(0, time), now = 100 * time / this.seconds;
      const place = (mark, values) => Object.entries(values).forEach(([name, value]) => mark.setAttribute(name, value));
      figure.querySelectorAll(".now").forEach((cursor) => place(cursor, { x1: now, x2: now }));
      place(here, { x1: z, x2: z, y1: -x, y2: -x });
      figure.querySelector("figcaption span").textContent =
        `${this.labelOf.get(this.packed[slot])}, frame ${clip.frame(time)} (the last is ${clip.frame(clip.seconds)})`;
    });
  }
}

{
  const overview = document.querySelector("#overview .player"), root = document.querySelector(".inspector");
  const labels = [...overview.querySelectorAll("figcaption b")].map((title) => title.textContent || "unlabelled");
  const walks = overview.player.spec.clips.flatMap((clips, panel) => clips.map((packed) => ({ label: labels[panel], packed })));
  const second = overview.player.spec.clips[0].length; // the first walk of the second panel
  root.player = new Inspector(root, walks, second < walks.length ? [0, second] : [0]);
}
