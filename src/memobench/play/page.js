"use strict";
// Fetches and shows one screen after another. The page keeps no frame, and the server never goes back in a video.

const byId = (id) => document.getElementById(id);
const canvas = byId("camera");
let pageId = "";

async function post(route, fields) {
  const reply = await fetch(route, { method: "POST", body: JSON.stringify({ page_id: pageId, ...fields }) });
  if (!reply.ok) throw new Error({ 409: "replaced", 410: "stopped" }[reply.status]);
  return reply.json();
}

function createElement(tag, text = "") {
  const element = document.createElement(tag);
  element.textContent = text;
  return element;
}

function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function showOverlay(text) {
  canvas.hidden = text !== "";
  setText("overlay", text);
}

async function drawFrame(jpeg) {
  const bytes = Uint8Array.from(atob(jpeg), (letter) => letter.charCodeAt(0));
  const bitmap = await createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
  await new Promise(requestAnimationFrame); // A hidden tab waits here, so no frame passes unseen.
  canvas.width = bitmap.width;
  canvas.height = bitmap.height;
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  bitmap.close();
  if (!ended) showOverlay("");
}

// Lengths in the image are fractions of its side: the radii of a marker, and of the object at a target.
const MARKER = 0.04;
const OBJECT = 0.065;

// Returns the nearest place for a marker, above the target if it can be, that covers no target or marker.
function freePlace([down, across], targets, markers) {
  for (let distance = OBJECT + MARKER + 0.005; distance < 1; distance += 0.03) {
    for (const turn of [0, 6, 1, -1, 5, -5, 2, -2, 4, -4, 3, -3]) {
      const angle = (turn * Math.PI) / 6;
      const place = [down - distance * Math.cos(angle), across + distance * Math.sin(angle)];
      const clear = (others, gap) => others.every(([y, x]) => Math.hypot(y - place[0], x - place[1]) >= gap);
      const inside = place.every((value) => value >= MARKER && value <= 1 - MARKER);
      if (inside && clear(targets, OBJECT + MARKER) && clear(markers, 2 * MARKER)) return { place, distance, angle };
    }
  }
  return { place: [down, across], distance: 0, angle: 0 };
}

// A numbered button near an option's target, with a line that points at the target and stops short of it.
function marker(target, targets, markers, label) {
  const { place, distance, angle } = freePlace(target, targets, markers);
  markers.push(place);
  const at = { top: `${100 * place[0]}%`, left: `${100 * place[1]}%` };
  const line = createElement("i");
  Object.assign(line.style, at, { height: `${100 * (distance - OBJECT / 2)}%`, rotate: `${angle}rad` });
  const button = createElement("button", label);
  Object.assign(button.style, at);
  button.tabIndex = -1;
  byId("markers").prepend(line);
  return byId("markers").appendChild(button);
}

// Resolves to the index of the option that is clicked, or whose number is typed.
async function chooseOption(options) {
  const targets = options.map(({ position }) => position);
  const markers = [];
  const chosen = await new Promise((resolve) => {
    options.forEach(({ words, position }, index) => {
      const listed = byId("options").appendChild(createElement("button"));
      listed.append(createElement("b", index + 1), createElement("span", words));
      const buttons = position ? [listed, marker(position, targets, markers, index + 1)] : [listed];
      for (const button of buttons) {
        // The second half of a double click may land on the next screen.
        button.onclick = (event) => event.detail < 2 && resolve(index);
        button.onmouseenter = () => buttons.forEach((each) => each.classList.add("highlighted"));
        button.onmouseleave = () => buttons.forEach((each) => each.classList.remove("highlighted"));
      }
    });
    document.onkeydown = ({ key, repeat, ctrlKey, metaKey, altKey }) => {
      if (!(repeat || ctrlKey || metaKey || altKey) && /^[1-9]$/.test(key) && key <= options.length) resolve(key - 1);
    };
  });
  byId("options").replaceChildren();
  byId("markers").replaceChildren();
  return chosen;
}

const PHASES = {
  before: "Look at the table. The video is about to start.",
  watching: "Watch, and remember.",
  acting: "The robot is at work.",
};
const ENDINGS = {
  replaced: "This page is now open in another tab. Reload to bring it back here.",
  stopped: "The server has stopped. The finished episodes are kept. Repeat the command to go on.",
  lost: "The server has stopped, or cannot be reached. If the command still runs, reload. If not, repeat it to go on.",
};
let ended = false;

function end(message) {
  ended = true;
  document.body.dataset.screen = "EndScreen";
  document.onkeydown = null;
  for (const id of ["instruction", "status", "options", "markers"]) byId(id).replaceChildren();
  showOverlay(message);
}

function interrupt(reason) {
  if (!ended) end(ENDINGS[reason] ?? ENDINGS.lost);
}

// Notices that the server has stopped even while the page waits for the person.
async function watchServer() {
  let status = "open";
  while (status === "open" && !ended) status = await post("status");
  interrupt(status);
}

async function run() {
  pageId = await post("join");
  watchServer().catch((error) => interrupt(error.message));
  while (!ended) {
    const { number, screen, progress: [done, planned] } = await post("next");
    if (screen?.type === "EndScreen") {
      setText("progress", `${planned} of ${planned} done`);
      return end(`That was the last episode. ${screen.score}`);
    }
    if (screen?.jpeg) await drawFrame(screen.jpeg);
    if (!screen || ended) continue;
    setText("progress", `Episode ${done + 1} of ${planned}`);
    setText("instruction", screen.instruction);
    document.body.dataset.screen = screen.type;
    if (screen.type === "FrameScreen") {
      setText("status", PHASES[screen.phase]);
      continue;
    }
    if (screen.type === "StartScreen") showOverlay("The video plays once. When it stops, choose what the robot should do.");
    setText("status", screen.options ? "What should the robot do now? Click, or type its number." : "Read the instruction first.");
    await post("answer", { number, option: await chooseOption(screen.options ?? [{ words: "Start" }]) });
  }
}

run().catch((error) => interrupt(error.message));
