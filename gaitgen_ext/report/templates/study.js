// The rater's way through STUDY's clips.
const element = (id) => document.getElementById(id);
const form = element("answer"), stage = document.querySelector("#trial .player").player;
let rater, order, position;

// Each choice is stored at once under a key of its own, and always read from there, so no tab can undo another's.
const unstored = new Map();
const keyOf = (clip, question) => JSON.stringify(["gaitgen-study", STUDY.id, rater.toLowerCase(), clip, question]);

function store(key, value) {
  try {
    localStorage.setItem(key, value);
    unstored.delete(key);
  } catch {
    unstored.set(key, value);
    element("unsaved").hidden = false;
  }
}

function stored(key) {
  try {
    return unstored.get(key) ?? localStorage.getItem(key);
  } catch {
    element("unsaved").hidden = false;
  }
}

const answerTo = (clip) => ({ origin: stored(keyOf(clip, "origin")), label: stored(keyOf(clip, "label")) });
const isAnswered = (clip) => Object.values(answerTo(clip)).every(Boolean);

// Sorting by a hash of rater and clip gives each rater an order of their own that a reload keeps.
function hash(text) {
  let state = 0x811c9dc5;
  for (const letter of text) {
    state = Math.imul(state ^ letter.codePointAt(0), 0x9e3779b1);
    state ^= state >>> 15;
  }
  return state;
}

function begin(name) {
  history.replaceState((rater = name), "");
  const rank = (clip) => hash(`${clip}/${name.toLowerCase()}/${STUDY.id}`);
  order = Object.keys(STUDY.clips).sort((a, b) => rank(a) - rank(b));
  const open = order.findIndex((clip) => !isAnswered(clip)), answered = order.filter(isAnswered).length;
  go(open < 0 ? order.length : open);
  if (answered) say(`${rater} has answered ${answered} of ${order.length} clips here. Not you? Choose “Change rater”.`);
}

function leave() {
  history.replaceState((rater = null), "");
  element("begin").reset();
  show("tutorial", "welcome");
}

function say(text) {
  element("status").textContent = text;
}

function show(...ids) {
  for (const section of document.querySelectorAll("section")) section.hidden = !ids.includes(section.id);
  document.querySelector("nav").hidden = !rater;
  element("back").hidden = element("examples").hidden = ids.includes("tutorial");
  element("resume").hidden = !ids.includes("tutorial");
  element("save").classList.toggle("primary", ids.includes("done"));
  say("");
  scrollTo(0, 0);
}

function go(to) {
  const clip = order[(position = to)];
  show(clip ? "trial" : "done");
  element("back").disabled = position === 0;
  if (!clip) return;
  element("progress").textContent = `Clip ${position + 1} of ${order.length}, rater ${rater}`;
  showAnswer();
  stage.time = 0;
  stage.show([STUDY.clips[clip]]);
  stage.play(Player.AUTOPLAY);
}

function showAnswer() {
  const answer = answerTo(order[position]);
  for (const input of form.querySelectorAll("input")) input.checked = answer[input.name] === input.value;
  element("next").disabled = !isAnswered(order[position]);
}

function save() {
  const answered = order.filter(isAnswered), download = `answers-${rater}.json`;
  const answers = Object.fromEntries(answered.map((clip) => [clip, answerTo(clip)]));
  const sheet = JSON.stringify({ study: STUDY.id, rater, answers }, null, 1);
  const href = URL.createObjectURL(new Blob([sheet], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download }).click();
  say(`Saved ${answered.length} of ${order.length} answers as ${download}. Look for it in your downloads.`);
  element("status").scrollIntoView({ block: "nearest" });
}

element("begin").addEventListener("submit", (event) => {
  event.preventDefault();
  begin(element("rater").value.trim());
});
form.addEventListener("change", ({ target }) => {
  store(keyOf(order[position], target.name), target.value);
  showAnswer();
  say("");
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  go(position + 1);
});
element("back").addEventListener("click", () => go(position - 1));
element("examples").addEventListener("click", () => show("tutorial"));
element("resume").addEventListener("click", () => go(position));
element("save").addEventListener("click", save);
element("leave").addEventListener("click", leave);
addEventListener("storage", () => rater && showAnswer());
// A reload goes on with its tab's rater. Whoever opens the page afresh may be someone else, and is asked.
if (history.state && performance.getEntriesByType("navigation")[0]?.type === "reload") begin(history.state);
