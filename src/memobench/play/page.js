"use strict";
// Fetches and shows one screen after another. The page keeps no frame, and the server sends none twice.

const byId = (id) => document.getElementById(id);
const canvas = byId("camera");
let pageId = "";

async function post(route, fields) {
  const reply = await fetch(route, { method: "POST", body: JSON.stringify({ page_id: pageId, ...fields }) });
  if (!reply.ok) throw new Error(reply.status === 409 ? "replaced" : reply.statusText);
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
  showOverlay("");
}

// A numbered button on an option's target. Options with one target share a row.
function marker(rows, [down, across], label) {
  const key = `${down},${across}`;
  if (!rows.has(key)) {
    const row = byId("markers").appendChild(createElement("div"));
    Object.assign(row.style, { top: `${100 * down}%`, left: `${100 * across}%` });
    rows.set(key, row);
  }
  const button = rows.get(key).appendChild(createElement("button", label));
  button.tabIndex = -1;
  return button;
}

// Resolves to the index of the option that is clicked, or whose number is typed.
async function chooseOption(options) {
  const rows = new Map();
  const chosen = await new Promise((resolve) => {
    options.forEach(({ words, position }, index) => {
      const listed = byId("options").appendChild(createElement("button"));
      listed.append(createElement("b", index + 1), createElement("span", words));
      const buttons = position ? [listed, marker(rows, position, index + 1)] : [listed];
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

function stop(message) {
  document.body.dataset.screen = "EndScreen";
  setText("instruction", "");
  setText("status", "");
  showOverlay(message);
}

async function run() {
  pageId = await post("join");
  for (;;) {
    const { number, screen } = await post("next");
    if (!screen) continue;
    if (screen.type === "EndScreen") {
      setText("progress", `${screen.planned} of ${screen.planned} done`);
      return stop("That was the last episode. The results are in the terminal.");
    }
    if (screen.jpeg) await drawFrame(screen.jpeg);
    setText("instruction", screen.instruction);
    document.body.dataset.screen = screen.type;
    if (screen.type === "FrameScreen") {
      setText("status", screen.watching ? "Watch, and remember." : "The robot is at work.");
      continue;
    }
    if (screen.type === "StartScreen") {
      setText("progress", `Episode ${screen.done + 1} of ${screen.planned}`);
      showOverlay("The video plays once. When it stops, choose what the robot should do.");
    }
    setText("status", screen.options ? "What should the robot do now? Click, or type its number." : "Read the instruction first.");
    await post("answer", { number, option: await chooseOption(screen.options ?? [{ words: "Start" }]) });
  }
}

run().catch((error) =>
  stop(
    error.message === "replaced"
      ? "This page is now open in another tab. Reload to bring it back here."
      : "The connection to memobench is lost. If the command still runs, reload. If not, repeat it to go on.",
  ),
);
