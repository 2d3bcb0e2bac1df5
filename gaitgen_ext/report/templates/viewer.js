// Playback for the markup of player.html. Clips come from `pack` in viewer.py and are unpacked on first use.
class Clip {
  static JOINTS = 22;

  constructor({ fps, data, unseen = [] }) {
    const changes = new DataView(Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0)).buffer);
    const size = 3 * Clip.JOINTS;
    this.millimetres = new Int32Array(changes.byteLength / 2);
    for (let index = 0; index < this.millimetres.length; index++) {
      this.millimetres[index] = changes.getInt16(2 * index, true) + (index < size ? 0 : this.millimetres[index - size]);
    }
    this.fps = fps;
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
  view = { yaw: 0.45, pitch: 0.2 };

  constructor(root) {
    const { clips, stops } = JSON.parse(root.querySelector("script").textContent);
    this.find = (selector) => root.querySelector(selector);
    this.figures = [...root.querySelectorAll("figure")];

    const slider = this.find(".variant");
    const choose = () => {
      const stop = slider ? slider.valueAsNumber : 0;
      if (slider) this.find("output").textContent = slider.ariaValueText = stops[stop];
      this.show(clips.map((variants) => variants[variants.length > 1 ? stop : 0]));
    };
    slider?.addEventListener("input", choose);
    this.find(".play").addEventListener("click", () => this.play(!this.playing));
    this.find(".time").addEventListener("input", ({ target }) => {
      this.play(false);
      this.time = target.valueAsNumber * this.seconds;
      this.draw();
    });
    root.querySelectorAll("canvas").forEach((canvas) => this.listenForOrbit(canvas));
    new ResizeObserver(() => this.draw()).observe(root);
    addEventListener("scroll", () => this.playing || this.draw());
    choose();
    this.play(Player.AUTOPLAY);
    requestAnimationFrame((now) => this.tick(now, now));
  }

  // One packed clip, or none, for each panel.
  show(packed) {
    this.clips = packed.map((clip) => clip && (clip.unpacked ??= new Clip(clip)));
    this.seconds = Math.max(0.01, ...this.clips.map((clip) => clip?.seconds ?? 0));
    this.time = Math.min(this.time, this.seconds);
    this.figures.forEach((figure, index) => {
      figure.querySelector("span").textContent = packed[index] ? packed[index].caption ?? "" : "no more walks";
    });
    this.draw();
  }

  play(playing) {
    this.playing = playing;
    this.find(".play").textContent = playing ? "Pause" : "Play";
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
      this.time = (this.time + Math.min((now - before) / 1000, 0.25) * this.find("select").value) % this.seconds;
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
      const time = this.time > clip.seconds ? this.time % clip.seconds : this.time; // a shorter clip starts again
      drawFigure(canvas.getContext("2d"), clip.pose(time), clip.target(time), this.view, clip.unseen);
    });
    this.find(".time").value = this.time / this.seconds;
    this.find(".clock").textContent = `${this.time.toFixed(1)} s`;
  }
}

document.querySelectorAll(".player").forEach((root) => (root.player = new Player(root)));
