"use strict";
// Asks for one screen after another. It keeps no frame, and the server sends none twice.

const part = (id) => document.getElementById(id);
const canvas = part("picture");
let viewer = "";

async function post(route, fields) {
  const reply = await fetch(route, { method: "POST", body: JSON.stringify({ viewer, ...fields }) });
  if (!reply.ok) throw new Error(reply.status === 409 ? "superseded" : reply.statusText);
  return reply.json();
}

function make(tag, text = "") {
  const element = document.createElement(tag);
  element.textContent = text;
  return element;
}

function say(id, text) {
  if (part(id).textContent !== text) part(id).textContent = text;
}

function curtain(text) {
  canvas.hidden = text !== "";
  say("curtain", text);
}

async function paint(jpeg) {
  const bytes = Uint8Array.from(atob(jpeg), (letter) => letter.charCodeAt(0));
  const bitmap = await createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
  await new Promise(requestAnimationFrame); // A hidden tab waits here, so no frame passes unseen.
  canvas.width = bitmap.width;
  canvas.height = bitmap.height;
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  bitmap.close();
  curtain("");
}

// A numbered button on an option's target. Options with one target share a row.
function marker(rows, [down, across], label) {
  const key = `${down},${across}`;
  if (!rows.has(key)) {
    const row = part("markers").appendChild(make("div"));
    Object.assign(row.style, { top: `${100 * down}%`, left: `${100 * across}%` });
    rows.set(key, row);
  }
  const button = rows.get(key).appendChild(make("button", label));
  button.tabIndex = -1;
  return button;
}

// Resolves to the index of the option that is clicked, or whose number is typed.
async function offer(options) {
  const rows = new Map();
  const chosen = await new Promise((resolve) => {
    options.forEach(({ words, place }, index) => {
      const listed = part("options").appendChild(make("button"));
      listed.append(make("b", index + 1), make("span", words));
      const buttons = place ? [listed, marker(rows, place, index + 1)] : [listed];
      for (const button of buttons) {
        // The second half of a double click may land on the next screen.
        button.onclick = (event) => event.detail < 2 && resolve(index);
        button.onmouseenter = () => buttons.forEach((each) => each.classList.add("lit"));
        button.onmouseleave = () => buttons.forEach((each) => each.classList.remove("lit"));
      }
    });
    document.onkeydown = ({ key, repeat, ctrlKey, metaKey, altKey }) => {
      if (!(repeat || ctrlKey || metaKey || altKey) && /^[1-9]$/.test(key) && key <= options.length) resolve(key - 1);
    };
  });
  part("options").replaceChildren();
  part("markers").replaceChildren();
  return chosen;
}

function stop(message) {
  document.body.dataset.screen = "End";
  say("instruction", "");
  say("status", "");
  curtain(message);
}

async function run() {
  viewer = await post("join");
  for (;;) {
    const { number, screen } = await post("next");
    if (!screen) continue;
    if (screen.type === "End") {
      say("progress", `${screen.planned} of ${screen.planned} done`);
      return stop("That was the last episode. The results are in the terminal.");
    }
    if (screen.jpeg) await paint(screen.jpeg);
    say("instruction", screen.instruction);
    document.body.dataset.screen = screen.type;
    if (screen.type === "Still") {
      say("status", screen.watching ? "Watch, and remember." : "The robot is at work.");
      continue;
    }
    if (screen.type === "Start") {
      say("progress", `Episode ${screen.done + 1} of ${screen.planned}`);
      curtain("The video plays once. When it stops, choose what the robot should do.");
    }
    say("status", screen.options ? "What should the robot do now? Click, or type its number." : "Read the instruction first.");
    await post("answer", { number, option: await offer(screen.options ?? [{ words: "Start" }]) });
  }
}

run().catch((error) =>
  stop(
    error.message === "superseded"
      ? "This page is now open in another tab. Reload to bring it back here."
      : "The connection to memobench is lost. If the command still runs, reload. If not, repeat it to go on.",
  ),
);
