// Playback for the markup of player.html. Clips come from `pack` in viewer.py and are unpacked on first use.
class Clip {
  static JOINTS = 22;

  constructor({ fps, data, stride = 1, unseen = [] }) {
    const changes = new DataView(Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0)).buffer);
    const size = 3 * Clip.JOINTS;
    this.millimetres = new Int32Array(changes.byteLength / 2);
    for (let index = 0; index < this.millimetres.length; index++) {
      this.millimetres[index] = changes.getInt16(2 * index, true) + (index < size ? 0 : this.millimetres[index - size]);
    }
    this.fps = fps;
    this.stride = stride; // the walk's frames from one packed frame to the next
    this.unseen = unseen; // of "trunk", "arms" and "toes"
    this.last = this.millimetres.length / size - 1;
    this.seconds = Math.max(this.last, 1) / fps;
  }

  // A joint in metres, between frames too.
  joint(index, time) {
    const frame = Math.min(Math.max(time * this.fps, 0), this.last), share = frame % 1;
    const at = (whole, axis) => this.millimetres[3 * (whole * Clip.JOINTS + index) + axis] / 1000;
    return [0, 1, 2].map((axis) => (1 - share) * at(Math.floor(frame), axis) + share * at(Math.ceil(frame), axis));
  }

  // The number of the walk's own frame, counted from 0.
  frame(time) {
    return this.stride * Math.min(Math.round(time * this.fps), this.last);
  }

  pose(time) {
    return Array.from({ length: Clip.JOINTS }, (_, index) => this.joint(index, time));
  }

  // Where the camera looks: the pelvis, averaged over a stride so that its sway stays visible.
  target(time) {
    const half = Math.min(0.55, time, this.seconds - time);
    const points = Array.from({ length: 9 }, (_, step) => this.joint(0, time + half * (step / 4 - 1)));
    return [0, 1, 2].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
  }
}

class Player {
  static AUTOPLAY = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  time = 0;
  seconds = 1;
  clips = [];
  view = { yaw: 0.45, pitch: 0.2 };

  constructor(root) {
    this.root = root;
    this.find = (selector) => root.querySelector(selector);
    this.figures = [...root.querySelectorAll("figure")];
    this.find(".play").addEventListener("click", () => this.toggle());
    this.find(".time").addEventListener("input", ({ target }) => this.seek(target.valueAsNumber * this.seconds));
    root.querySelectorAll(".step").forEach((button) => button.addEventListener("click", () => this.step(+button.value)));
    for (const type of ["keydown", "keyup"]) addEventListener(type, (event) => this.press(event));
    root.querySelectorAll("canvas").forEach((canvas) => this.listenForOrbit(canvas));
    new ResizeObserver(() => this.draw()).observe(root);
    addEventListener("scroll", () => this.playing || this.draw());
    this.play(Player.AUTOPLAY);
    requestAnimationFrame((now) => this.tick(now, now));
  }

  // Plays the clips that the markup holds: one list for each panel, with a clip for each stop of the slider.
  load() {
    const { clips, stops } = (this.spec = JSON.parse(this.find("script").textContent)), slider = this.find(".variant");
    const choose = () => {
      const stop = slider ? slider.valueAsNumber : 0;
      if (slider) this.find("output").textContent = slider.ariaValueText = stops[stop];
      this.show(clips.map((variants) => variants[variants.length > 1 ? stop : 0]));
    };
    slider?.addEventListener("input", choose);
    choose();
    return this;
  }

  // One packed clip, or none, for each panel.
  show(packed) {
    this.clips = packed.map((clip) => clip && (clip.unpacked ??= new Clip(clip)));
    this.seconds = Math.max(0.01, ...this.clips.map((clip) => clip?.seconds ?? 0));
    this.time = Math.min(this.time, this.seconds);
    this.figures.forEach((figure, index) => {
      figure.querySelector("figcaption span").textContent = packed[index] ? packed[index].caption ?? "" : "no more walks";
    });
    this.draw();
  }

  play(playing) {
    this.playing = playing;
    this.find(".play").textContent = playing ? "Pause" : "Play";
  }

  toggle() {
    if (this.playing) this.seek(this.time);
    else this.play(true);
  }

  get longest() {
    return this.clips.find((clip) => clip?.seconds === this.seconds);
  }

  // A shorter clip starts again.
  timeIn(clip) {
    return this.time > clip.seconds + 1e-9 ? this.time % (clip.seconds + 1 / clip.fps) : this.time;
  }

  // Pauses at the frame nearest to a time, so that what is shown was recorded and not blended.
  seek(time) {
    const fps = this.longest?.fps ?? 1;
    this.play(false);
    this.time = Math.min(Math.max(Math.round(time * fps) / fps, 0), this.seconds);
    this.draw();
  }

  step(frames) {
    this.seek(this.time + frames / (this.longest?.fps ?? 1));
  }

  // Keys go to the player that has the focus or, if nothing has, to those in sight. Forms keep theirs.
  press(event) {
    const action = {
      " ": () => this.toggle(),
      ",": () => this.step(-1),
      ".": () => this.step(1),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    const box = this.find(".panels").getBoundingClientRect(), inSight = box.bottom > 0 && box.top < innerHeight;
    if (!this.root.contains(event.target) && !(event.target === document.body && inSight)) return;
    event.preventDefault();
    if (event.type === "keydown" && !(event.repeat && event.key === " ")) action();
  }

  listenForOrbit(canvas) {
    let before;
    const orbit = (right, down) => {
      this.view.yaw -= right / 90;
      this.view.pitch = Math.min(Math.max(this.view.pitch + down / 150, 0), 1.3);
      if (!this.playing) this.draw();
    };
    canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture((before = event).pointerId));
    canvas.addEventListener("pointermove", (event) => {
      if (canvas.hasPointerCapture(event.pointerId)) orbit(event.clientX - before.clientX, event.clientY - before.clientY);
      before = event;
    });
    canvas.addEventListener("keydown", (event) => {
      const drag = { ArrowLeft: [-15, 0], ArrowRight: [15, 0], ArrowUp: [0, -15], ArrowDown: [0, 15] }[event.key];
      if (!drag) return;
      event.preventDefault();
      orbit(...drag);
    });
  }

  tick(now, before) {
    if (this.playing) {
      this.time = (this.time + Math.min((now - before) / 1000, 0.25) * this.find(".pace").value) % this.seconds;
      this.draw();
    }
    requestAnimationFrame((next) => this.tick(next, now));
  }

  draw() {
    this.figures.forEach((figure, index) => {
      const canvas = figure.querySelector("canvas"), box = canvas.getBoundingClientRect(), clip = this.clips[index];
      const [width, height] = [box.width, box.height].map((size) => Math.round(size * Math.min(devicePixelRatio, 2)));
      const resized = canvas.width !== width || canvas.height !== height;
      if (!width || (!resized && (box.bottom < 0 || box.top > innerHeight))) return;
      if (resized || !clip) Object.assign(canvas, { width, height });
      if (!clip) return;
      const time = this.timeIn(clip);
      drawFigure(canvas.getContext("2d"), clip.pose(time), clip.target(time), this.view, clip.unseen);
    });
    this.find(".time").value = this.time / this.seconds;
    this.find(".clock").textContent = `frame ${this.longest?.frame(this.time) ?? 0}, ${this.time.toFixed(2)} s`;
  }
}

document.querySelectorAll(".player:not(.inspector)").forEach((root) => (root.player = new Player(root).load()));
