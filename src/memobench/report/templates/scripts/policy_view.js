// The policy's side of an episode: the query in force at a step, with its notes, frames and chunk, and the actions.
const FRAMES_SHOWN = 12;
const ACTIONS_SHOWN = 100;

class PolicyView {
  constructor(episode, { log, queries, no_log }, goTo) {
    set(this, { path: pathOf(episode), log, steps: queries, goTo, number: null, block: null });
    this.notes = element("div.query-notes");
    this.title = element("h4");
    this.turns = ["back", "forward"].map((name, place) =>
      button(`control.${name}-query`, `${place ? "Next" : "Previous"} query`, () => goTo(this.neighbours[place]), icon(name)));
    const heading = element("header", this.title, queries.length > 0 && element("span.buttons", this.turns));
    this.sent = element("div.sent-frames");
    this.chunk = element("div");
    this.plots = element("div.actions");
    this.element = element("div.policy",
      element("div.query", heading, element("p.legend", log ? log.declared : no_log), this.sent),
      element("div", element("h4", "Executed actions"), this.plots, this.chunk));
    const reporting = (part, job) => latestOnly((value) => job(value).catch((error) => fill(part, element("p.note", error.message))));
    this.loadQuery = reporting(this.sent, (number) => this.showQuery(number));
    this.loadActions = reporting(this.plots, (step) => this.showActions(step));
  }

  show(step) {
    const { steps } = this;
    const number = steps.findLastIndex((each) => each <= step);
    this.neighbours = [steps.findLast((each) => each < step), steps[number + 1]];
    this.turns.forEach((turn, place) => { turn.disabled = this.neighbours[place] === undefined; });
    fill(this.title, number >= 0 ? [`Query ${number + 1} of ${steps.length} `, element("small", `at ${clock(steps[number])}`)] :
      steps.length ? "Before the first query" : "No queries");
    const changed = number !== this.number;
    this.number = number;
    return Promise.all([changed && this.loadQuery(number), this.loadActions(step)]);
  }

  async showQuery(number) {
    if (!this.log || number < 0) {
      [this.notes, this.sent, this.chunk].forEach((part) => fill(part));
      return;
    }
    const query = await requestJson(`${this.path}/queries/${number}`);
    fill(this.notes, query.notes && [
      element("small", `The policy's notes at ${clock(query.notes.step)}${query.notes.step < this.steps[number] ? ", its latest" : ""}`),
      noteList(query.notes.notes),
    ]);
    const strip = element("div.strip");
    fill(this.sent, element("dl.facts", query.facts.flatMap(([name, text]) => [element("dt", name), element("dd", text)])), strip);
    this.sent.dataset.query = number;
    this.showFrames(strip, query, query.frames.length);
    const open = this.chunk.querySelector("details")?.open;
    fill(this.chunk, query.chunk && set(element("details", element("summary", `The whole chunk: ${counted(query.chunk.length, "action")}`),
      element("div.scroll", element("table.chunk",
        element("thead", element("tr", query.columns.map((name) => element("th.number", name)))),
        element("tbody", query.chunk.map((row) => element("tr", row.map((value) => element("td.number", value?.toFixed(3) ?? "NaN")))))))), { open }));
  }

  // Shows the frames of a query that come before place `stop`, in the order in which they were sent.
  showFrames(strip, query, stop) {
    const { frames } = query;
    const start = Math.max(0, stop - FRAMES_SHOWN);
    const turn = (text, to) => button("small.turn", "", () => this.showFrames(strip, query, to), text);
    fill(strip,
      start > 0 && turn(`${start} earlier`, start),
      frames.slice(start, stop).map(({ number, step, twin, cameras }, place) => {
        const kind = start + place === frames.length - 1 ? "query" : twin ? "twin's history" : "history";
        return element("figure",
          element("div", cameras.map((camera) => this.sentImage(`${this.path}/frames/${number}/${camera}.png`, camera))),
          element("figcaption", `${kind}, `, twin ? clock(step) : button("link", "", () => this.goTo(step), clock(step))));
      }),
      stop < frames.length && turn(`${frames.length - stop} later`, Math.min(frames.length, stop + FRAMES_SHOWN)));
  }

  sentImage(src, alt) {
    const link = set(element("a"), { href: src, target: "_blank", title: "Open this frame at its own size" });
    const onerror = () => request(src).catch((error) => link.replaceWith(element("p.note", error.message)));
    return fill(link, set(element("img"), { loading: "lazy", src, alt, onerror }));
  }

  async showActions(step) {
    const start = Math.max(0, step - (step % STEPS_PER_SECOND) - 0.6 * ACTIONS_SHOWN);
    if (this.block?.start !== start) {
      this.block = { start, ...(await requestJson(`${this.path}/actions/${start}/${start + ACTIONS_SHOWN}`)) };
    }
    const { columns, actions } = this.block;
    const present = actions[step - start];
    fill(this.plots, columns.map((name, column) => {
      const most = Math.max(1, ...actions.map((action) => Math.abs(action?.[column] ?? 0)));
      const d = actions.map((action, x) => (action ? `${actions[x - 1] ? "L" : "M"}${x} ${-action[column] / most}h1` : "")).join("");
      return element("div.action", element("small", name),
        drawing("svg", { viewBox: `0 -1.15 ${ACTIONS_SHOWN} 2.3`, preserveAspectRatio: "none" },
          drawing("path", { class: "zero", d: `M0 0H${ACTIONS_SHOWN}M${step - start + 0.5} -2V2` }), drawing("path", { d })),
        element("span", present ? present[column].toFixed(3) : "–"));
    }), element("small", `From ${clock(start)} to ${clock(start + ACTIONS_SHOWN)}. There is no action while the policy watches.`));
  }
}
