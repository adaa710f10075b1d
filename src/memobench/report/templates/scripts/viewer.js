// The episode viewer: the filters, the list, and one or two panels. Its whole state is in the address.
const PAGE = 100;
const NOT_SHOWN = "not shown";
const MAX_DOTS = 8;
const FILTERS = ["run", "task", "ending", "operation", "checkpoint", "outcome"];
const OUTCOME_GROUPS = {
  "any failure": ({ outcome }) => !["passed", "unreached"].includes(outcome),
  "wrong or stale": ({ outcome }) => ["wrong", "stale"].includes(outcome),
  "false memory": ({ expected, chosen }) => expected === NOT_SHOWN && !["", NOT_SHOWN].includes(chosen),
  "cue not shown": ({ cueShown }) => cueShown === false,
};
const ANY_HAND_FAILURE = "any failure of the hands";
const NO_PLACE = { step: "", "beside-step": "", zoom: "" };

const data = JSON.parse($("data").textContent);
const source = $("stored") ? offlineSource(JSON.parse($("stored").textContent)) : liveSource();
const episodes = data.episodes.map(([run, task, index, ending, error, replay, steps, choresFailed, rows], place) => {
  const { words } = data;
  const checkpoints = rows.map(([name, operation, outcome, memory, expected, chosen, opened, step, cueShown, cueAge, cueSpans, cueHidden]) => ({
    name: words[name], operation: words[operation], outcome: words[outcome], memory: words[memory],
    expected: words[expected], chosen: words[chosen], opened, step, cueShown, cueAge, cueSpans, cueHidden,
  }));
  return {
    place, run: data.runs[run], task: words[task], index, key: `${words[task]}/${index}`, ending: words[ending],
    error: words[error], replay: words[replay], steps: Math.max(1, steps), checkpoints, choresFailed,
    clumsy: choresFailed > 0 || words[ending] === "execution failure" || checkpoints.some(({ outcome }) => outcome === "fumbled"),
    score: `${checkpoints.filter(({ outcome }) => outcome === "passed").length} of ${checkpoints.length} passed`,
  };
});

const allows = (name, value) => ["", value].includes(address.get(name));
const filtersCheckpoints = () => FILTERS.slice(3).some((name) => address.get(name));

function checkpointMatches(checkpoint) {
  const group = Object.hasOwn(OUTCOME_GROUPS, address.get("outcome")) && OUTCOME_GROUPS[address.get("outcome")];
  return allows("operation", checkpoint.operation) && allows("checkpoint", checkpoint.name) &&
    (group ? group(checkpoint) : allows("outcome", checkpoint.outcome));
}

function episodeMatches(episode) {
  return allows("run", episode.run.name) && allows("task", episode.task) &&
    (address.get("ending") === ANY_HAND_FAILURE ? episode.clumsy : allows("ending", episode.ending)) &&
    (!filtersCheckpoints() || episode.checkpoints.some(checkpointMatches));
}

// The data's own order starts with the commonest failure, which is the episode that opens first.
function inListOrder(a, b) {
  const drawn = (episode) => Boolean(source.hasVideo?.(episode));
  return drawn(b) - drawn(a) || collator.compare(a.task, b.task) || a.index - b.index || data.runs.indexOf(a.run) - data.runs.indexOf(b.run);
}

const isSameEpisode = (a, b) => a.key === b?.key && a.run.scenes === b.run.scenes && a.run.versions[a.task] === b.run.versions[b.task];

// An episode opens at the checkpoint that was asked for, or else at its first failure.
function firstStep({ checkpoints }) {
  const failed = address.get("ending") === ANY_HAND_FAILURE ? ({ outcome }) => outcome === "fumbled" : OUTCOME_GROUPS["any failure"];
  const wanted = checkpoints.filter(isReached).find(filtersCheckpoints() ? checkpointMatches : failed);
  return wanted ? momentOf(wanted) : 0;
}

function offer(select, first, values, chosen) {
  fill(select, new Option(first, ""), [...new Set([...values, chosen])].filter(Boolean).map((value) => new Option(value, value)));
  select.value = chosen;
}

const viewer = {
  found: [],
  rows: new Map(),
  chosen: null,
  panels: [],
  leader: null,
  opening: 0,

  // Makes the page show what the address says.
  render() {
    this.offerFilters();
    this.found = episodes.filter(episodeMatches).sort(inListOrder);
    $("matches").textContent = `${this.found.length.toLocaleString("en")} of ${counted(episodes.length, "episode")}`;
    $("clear").hidden = !FILTERS.some((name) => address.get(name));
    this.rows = new Map();
    return this.open();
  },

  offerFilters() {
    const sorted = (values) => [...new Set(values)].sort(collator.compare);
    const checkpoints = episodes.filter(({ task }) => allows("task", task)).flatMap((episode) => episode.checkpoints);
    const values = {
      run: data.runs.map(({ name }) => name),
      task: sorted(episodes.map(({ task }) => task)),
      ending: [...sorted(episodes.map(({ ending }) => ending)), episodes.some(({ clumsy }) => clumsy) && ANY_HAND_FAILURE],
      operation: checkpoints.map(({ operation }) => operation),
      checkpoint: sorted(checkpoints.filter(({ operation }) => allows("operation", operation)).map(({ name }) => name)),
      outcome: [
        ...Object.keys(OUTCOME_GROUPS).filter((name) => checkpoints.some(OUTCOME_GROUPS[name])),
        ...sorted(checkpoints.map(({ outcome }) => outcome)),
      ],
    };
    for (const name of FILTERS) offer($(`filter-${name}`), "all", values[name], address.get(name));
  },

  // Lists the episodes that were found from place `start` up to `stop`. All of a large run would be slow.
  list(start, stop) {
    const { found } = this;
    set(this, { start: Math.max(0, start), stop: Math.min(stop, found.length) });
    const more = (kind, text, ...range) => button(kind, "", () => this.list(...range), text);
    this.rows = new Map(found.slice(this.start, this.stop).map((episode) => [episode, this.row(episode)]));
    fill($("list"),
      this.start > 0 && more("earlier", "Show earlier", this.start - PAGE, this.stop),
      [...this.rows.values()],
      this.stop < found.length && more("more", "Show more", this.start, this.stop + PAGE));
  },

  row(episode) {
    const { checkpoints } = episode;
    const about = [data.runs.length > 1 && episode.run.name, episode.ending, source.hasVideo?.(episode) && "video"];
    const row = button("row", "", () => this.choose(episode),
      element("span", `${episode.task} ${episode.index}`),
      element("span.dots", checkpoints.length > MAX_DOTS ? episode.score.replace(" passed", "") :
        checkpoints.map(({ outcome }) => set(element(`i.dot.${outcome}`), { title: outcome }))),
      element("small", about.filter(Boolean).join(" · ")));
    return set(row, { ariaCurrent: episode === this.chosen ? "true" : null });
  },

  choose(episode) {
    address.set({ ...this.naming(episode), ...NO_PLACE }, "push");
    return this.open();
  },

  naming: (episode) => ({ episode: episode.key, of: data.runs.length > 1 ? episode.run.name : "" }),

  filter(changes) {
    address.set({ ...changes, episode: "", of: "", ...NO_PLACE }, "push");
    return this.render();
  },

  openFiltered(values) {
    return this.filter(Object.fromEntries(FILTERS.map((name) => [name, values.get(name) ?? ""])));
  },

  async open() {
    const opening = ++this.opening;
    const named = address.get("episode");
    const episode = named ? episodes.find(({ key, run }) => key === named && allows("of", run.name)) : episodes.find(episodeMatches);
    const others = episodes.filter((other) => other !== episode && isSameEpisode(other, episode));
    const beside = others.find(({ run }) => run.name === address.get("beside"));
    offer($("beside"), "nothing", others.map(({ run }) => run.name), beside?.run.name ?? "");
    $("beside").parentElement.hidden = !others.length;
    this.markRow(episode);
    const shown = [episode, beside].filter(Boolean);
    const details = await Promise.allSettled(shown.map((each) => source.detail(each)));
    if (opening !== this.opening) return;
    this.panels.forEach((panel) => panel.close());
    const events = { moved: (panel, how) => this.moved(panel, how), zoomed: (zoom) => this.zoom(zoom) };
    this.panels = details.map(({ value, reason }, place) => new EpisodePanel(shown[place], value ?? NO_DETAIL, reason?.message, events));
    [this.leader] = this.panels;
    $("episodes").classList.toggle("paired", Boolean(beside));
    fill($("panels"), this.panels.map((panel) => panel.element),
      !episode && element("p.note", named ? `There is no episode ${named} here. Choose one from the list.` : "No episode matches these filters."));
    await Promise.all(this.panels.map((panel, place) => {
      const step = Number.parseInt(address.get(place ? "beside-step" : "step"), 10);
      panel.timeline.draw(Number(address.get("zoom")) || 1);
      return panel.show(Number.isInteger(step) ? step : place ? panel.stepMatching(this.leader) : firstStep(episode));
    }));
  },

  markRow(episode) {
    this.chosen = episode;
    const first = Math.max(0, this.found.indexOf(episode) - PAGE / 2);
    if (!this.rows.has(episode)) this.list(first, first + PAGE);
    this.rows.forEach((row, each) => { row.ariaCurrent = each === episode ? "true" : null; });
    reveal(this.rows.get(episode));
  },

  moved(leader, how) {
    this.leader = leader;
    for (const panel of this.panels.filter((each) => each !== leader)) {
      panel.pause();
      panel.show(panel.stepMatching(leader));
    }
    const [first, second] = this.panels;
    address.set({ ...this.naming(first.episode), step: first.step, "beside-step": second?.step ?? "" }, how);
  },

  zoom(zoom) {
    this.panels.forEach(({ timeline }) => timeline.draw(zoom));
    address.set({ zoom: zoom > 1 ? zoom : "" });
  },

  onKey(event) {
    const panel = this.leader;
    const box = $("panels").getBoundingClientRect();
    const typing = event.target.matches("input, select") || event.altKey || event.ctrlKey || event.metaKey;
    if (!panel || typing || box.top > innerHeight / 2 + 100 || box.bottom < 0) return;
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const how = event.repeat ? "soon" : "replace";
    const neighbour = this.found[this.found.indexOf(this.panels[0].episode) + { j: 1, k: -1 }[event.key]];
    if (direction && event.shiftKey) panel.skip(direction, how);
    else if (direction) panel.goTo(panel.step + direction, how);
    else if (event.key === " " && !event.target.matches("a, summary, button:not(.row, .mark)")) panel.toggle();
    else if (neighbour) this.choose(neighbour);
    else return;
    event.preventDefault();
  },
};

for (const name of FILTERS) {
  const narrower = ["task", "operation"].includes(name) && { checkpoint: "" };
  $(`filter-${name}`).onchange = ({ target }) => viewer.filter({ ...narrower, [name]: target.value });
}
$("clear").onclick = () => viewer.openFiltered(new URLSearchParams());
$("beside").onchange = ({ target }) => {
  address.set({ ...viewer.naming(viewer.panels[0].episode), beside: target.value, "beside-step": "" }, "push");
  viewer.open();
};
addEventListener("keydown", (event) => viewer.onKey(event));
address.watch(() => viewer.render());
address.start();
