// Helpers for every script. Text only ever becomes text nodes, so none of it is read as markup.
const STEPS_PER_SECOND = 20;
const $ = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Makes an element from a name such as "p.legend". A child that is false, null or empty is left out.
function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  return fill(made, ...children);
}

function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter(Boolean));
  return parent;
}

const set = Object.assign;

function button(name, label, onclick, ...children) {
  return set(element(`button.${name}`, ...children), { type: "button", onclick }, label && { title: label, ariaLabel: label });
}

function drawing(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const ICONS = {
  play: "M4 2l10 6-10 6z",
  pause: "M3 2h4v12H3zM9 2h4v12H9z",
  back: "M11 3v10L4 8z",
  forward: "M5 3v10l7-5z",
  previous: "M13 3v10L6 8zM3 3h2v10H3z",
  next: "M3 3v10l7-5zM11 3h2v10h-2z",
};
const icon = (name) => drawing("svg", { viewBox: "0 0 16 16", class: "icon" }, drawing("path", { d: ICONS[name] }));

// A step as a time, such as "12.4 s" or "31:05.2".
function clock(step, digits = 1) {
  const seconds = Number((step / STEPS_PER_SECOND).toFixed(digits));
  if (seconds < 60) return `${seconds.toFixed(digits)} s`;
  return `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0")}`;
}

const command = (text) => element("span.command", element("code", text),
  navigator.clipboard && button("small", "", () => navigator.clipboard.writeText(text), "Copy"));

// Scrolls a list, and not the page, until one of its rows can be seen.
function reveal(row) {
  const list = row?.parentElement;
  if (row && (row.offsetTop < list.scrollTop || row.offsetTop + row.offsetHeight > list.scrollTop + list.clientHeight)) {
    list.scrollTop = row.offsetTop - Math.max(0, list.clientHeight - row.offsetHeight) / 2;
  }
}

const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

// Returns a function that runs `job` on its latest argument, and drops those that came while the job was busy.
function latestOnly(job) {
  let waiting = null;
  let busy = false;
  return async (value) => {
    waiting = { value };
    if (busy) return;
    busy = true;
    try {
      while (waiting) {
        const next = waiting;
        waiting = null;
        await job(next.value);
      }
    } finally {
      busy = false;
    }
  };
}
