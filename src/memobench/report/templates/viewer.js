"use strict";
// Every text is set through textContent, so none of it is read as markup.
const STEPS_PER_SECOND = 20;
const PAGE = 200;
const $ = (id) => document.getElementById(id);
const { runs, words, episodes: rows } = JSON.parse($("data").textContent);

const episodes = rows.map(([run, task, index, ending, error, steps, checkpoints, detail]) => ({
  run: runs[run], task: words[task], index, ending: words[ending], error: words[error], detail,
  steps: Math.max(1, detail ? detail.steps : steps),
  checkpoints: checkpoints.map(([name, operation, outcome, memory, expected, chosen, opened, step, cueShown]) => ({
    name: words[name], operation: words[operation], outcome: words[outcome], memory: words[memory],
    expected: words[expected], chosen: words[chosen], opened, step, cueShown,
  })),
}));
const FILTERS = ["run", "task", "ending"];
const BY_GOALS = "byGoals" in $("checkpoints").dataset;
const video = $("video");
let current = null;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const dot = (outcome) => Object.assign(element("i", `dot ${outcome}`), { title: outcome });
const seconds = (step) => `${(step / STEPS_PER_SECOND).toFixed(1)} s`;

function listEpisodes() {
  const found = episodes.filter((episode) =>
    FILTERS.every((name) => [episode[name], ""].includes($(`filter-${name}`).value)));
  $("matches").textContent = `${found.length} of ${episodes.length}`;
  $("list").replaceChildren();
  $("episode").hidden = !found.length;
  addPage(found, 0);
  $("list").firstChild?.click();
}

function addPage(found, start) {
  for (const episode of found.slice(start, start + PAGE)) {
    const about = [episode.detail?.video && "▶ video", runs.length > 1 && episode.run, episode.ending];
    const button = element("button", "",
      element("span", "dots", ...episode.checkpoints.map((checkpoint) => dot(checkpoint.outcome))),
      `${episode.task} ${episode.index}`, element("small", "", about.filter(Boolean).join(" · ")));
    button.onclick = () => {
      $("list").querySelector("[aria-current]")?.removeAttribute("aria-current");
      button.setAttribute("aria-current", "true");
      show(episode);
    };
    $("list").append(button);
  }
  if (found.length > start + PAGE) {
    const more = element("button", "more", "Show more");
    more.onclick = () => { more.remove(); addPage(found, start + PAGE); };
    $("list").append(more);
  }
}

function show(episode) {
  current = episode;
  $("title").textContent = `${episode.task} ${episode.index}: ${episode.ending}` + (runs.length > 1 ? ` (${episode.run})` : "");
  $("error").textContent = episode.error;
  $("error").hidden = !episode.error;
  showVideo(episode);
  showTimeline(episode);
  $("checkpoints").replaceChildren(...episode.checkpoints.map((checkpoint) => element("tr", "",
    element("td", "", checkpoint.name, element("small", "", checkpoint.operation)),
    element("td", "", checkpoint.memory || "–"),
    element("td", "", checkpoint.expected || "–"),
    ...(BY_GOALS ? [] : [element("td", "", checkpoint.chosen || "–")]),
    element("td", "", dot(checkpoint.outcome), checkpoint.outcome,
      element("small", "", checkpoint.cueShown === false ? "cue never shown" : "")))));
  showStep(0);
}

function showVideo(episode) {
  const mp4 = episode.detail?.video;
  video.pause();
  URL.revokeObjectURL(video.src);
  video.hidden = !mp4;
  $("no-video").hidden = Boolean(mp4);
  $("no-video").textContent = `This page has no video of this episode. To make one: memobench replay RUN ${episode.task} ${episode.index}`;
  if (mp4) {
    const bytes = Uint8Array.from(atob(mp4), (character) => character.charCodeAt(0));
    video.src = URL.createObjectURL(new Blob([bytes], { type: "video/mp4" }));
  }
}

function showTimeline({ detail, checkpoints, steps }) {
  const mark = (className, start, stop, text = "") => {
    const made = element("i", className, text);
    made.title = `${text} ${seconds(start)}`.trim();
    made.style.left = `${(100 * start) / steps}%`;
    made.style.width = `${(100 * (Math.min(stop, steps) - start)) / steps}%`;
    return made;
  };
  const lanes = !detail ? {} : {
    Control: detail.acting.map(([start, stop]) => mark("act", start, stop, "robot acts")),
    Cues: detail.cues.filter((cue) => cue.start <= steps).map((cue) => mark("cue", cue.start, cue.stop, cue.text)),
    Queries: detail.queries.map((step) => mark("query", step, step)),
  };
  lanes.Checkpoints = checkpoints.filter((checkpoint) => (checkpoint.opened ?? checkpoint.step) !== null)
    .map((checkpoint) => mark(checkpoint.outcome, checkpoint.opened ?? checkpoint.step, checkpoint.step ?? steps, checkpoint.name));
  $("timeline").replaceChildren();
  for (const [name, marks] of Object.entries(lanes).filter(([, marks]) => marks.length)) {
    const lane = element("div", "lane", ...marks);
    lane.onclick = (event) => {
      const box = lane.getBoundingClientRect();
      const step = Math.round((steps * (event.clientX - box.left)) / box.width);
      if (!video.hidden) video.currentTime = step / STEPS_PER_SECOND;
      showStep(step);
    };
    $("timeline").append(element("span", "", name), lane);
  }
  $("timeline").append(element("span"), element("div", "axis",
    ...[0, steps / 2, steps].map((step) => element("span", "", seconds(step)))));
}

function showStep(wanted) {
  const step = Math.min(wanted, current.steps - 1);
  const during = (spans = []) => spans.filter((span) => span.start <= step && step < span.stop).map((span) => span.text).join(" ");
  const cue = during(current.detail?.cues);
  $("timeline").style.setProperty("--now", `${(100 * step) / current.steps}%`);
  $("now").hidden = !current.detail;
  $("now").replaceChildren(
    element("span", "", `Instruction: ${during(current.detail?.instructions)}`),
    element("span", "cue", cue && `Cue: ${cue}`));
}

video.ontimeupdate = () => {
  if (!video.hidden) showStep(Math.round(video.currentTime * STEPS_PER_SECOND));
};
for (const name of FILTERS) {
  const values = [...new Set(episodes.map((episode) => episode[name]))].sort();
  $(`filter-${name}`).append(new Option("all", ""), ...values.map((value) => new Option(value, value)));
  $(`filter-${name}`).onchange = listEpisodes;
}
listEpisodes();
