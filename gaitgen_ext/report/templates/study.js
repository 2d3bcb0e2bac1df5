// The rater's way through STUDY's clips. Every choice is stored at once, per study and rater.
const element = (id) => document.getElementById(id);
const form = element("answer"), stage = document.querySelector("#trial .player").player;
let rater, order, answers, position;

function stored(name, value) {
  const key = `gaitgen-study/${STUDY.id}/${name}`;
  try {
    return value === undefined ? JSON.parse(localStorage.getItem(key)) : localStorage.setItem(key, JSON.stringify(value));
  } catch {
    element("unsaved").hidden = false;
  }
}

// Sorting by a hash of rater and clip gives each rater an order of their own that a reload keeps.
function hash(text) {
  let state = 0x811c9dc5;
  for (const letter of text) {
    state = Math.imul(state ^ letter.codePointAt(0), 0x9e3779b1);
    state ^= state >>> 15;
  }
  return state;
}

const isComplete = (answer) => answer?.origin && answer?.label;

function begin(name) {
  if (name.toLowerCase() !== rater?.toLowerCase()) answers = stored(`answers/${name.toLowerCase()}`) ?? {};
  stored("rater", (rater = element("rater").value = name));
  const rank = (clip) => hash(`${clip}/${name.toLowerCase()}/${STUDY.id}`);
  order = Object.keys(STUDY.clips).sort((a, b) => rank(a) - rank(b));
  const open = order.findIndex((clip) => !isComplete(answers[clip]));
  go(open < 0 ? order.length : open);
}

function showSection(id) {
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== id;
  document.querySelector("nav").hidden = id === "tutorial";
  element("save").classList.toggle("primary", id === "done");
  scrollTo(0, 0);
}

function go(to) {
  const clip = order[(position = to)];
  showSection(clip ? "trial" : "done");
  element("back").disabled = position === 0;
  if (!clip) return;
  element("progress").textContent = `Clip ${position + 1} of ${order.length}, rater ${rater}`;
  for (const input of form.querySelectorAll("input")) input.checked = answers[clip]?.[input.name] === input.value;
  element("next").disabled = !isComplete(answers[clip]);
  stage.time = 0;
  stage.show([STUDY.clips[clip]]);
  stage.play(Player.AUTOPLAY);
}

function save() {
  const complete = Object.fromEntries(Object.entries(answers).filter(([, answer]) => isComplete(answer)));
  const sheet = JSON.stringify({ study: STUDY.id, rater, answers: complete }, null, 1);
  const href = URL.createObjectURL(new Blob([sheet], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: `answers-${rater}.json` }).click();
}

element("begin").addEventListener("submit", (event) => {
  event.preventDefault();
  begin(element("rater").value.trim());
});
form.addEventListener("change", () => {
  answers[order[position]] = Object.fromEntries(new FormData(form));
  stored(`answers/${rater.toLowerCase()}`, answers);
  element("next").disabled = !isComplete(answers[order[position]]);
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  go(position + 1);
});
element("back").addEventListener("click", () => go(position - 1));
element("examples").addEventListener("click", () => showSection("tutorial"));
element("save").addEventListener("click", save);
if (stored("rater")) begin(stored("rater"));
