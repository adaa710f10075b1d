// One episode: its pictures, controls and timeline, what holds at the present step, and its checkpoints and cues.
const SPEEDS = [0.5, 1, 2, 4, 16];
const NO_DETAIL = { acting: [], instructions: [], cues: [], queries: [], visits: [], chores: [], choices: {} };
const badge = (outcome, text = outcome) => element(`span.badge.${outcome}`, text);
const endingBadge = ({ ending }) => element(`span.badge.${ending.replaceAll(" ", "_")}`, ending);

class EpisodePanel {
  // `events` has `moved(panel, how)`, for when the user changes the step, and `zoomed(zoom)`.
  constructor(episode, detail, problem, events) {
    set(this, { episode, detail, events, step: 0, speed: 1, playing: null, shown: null });
    this.screen = source.screen(episode);
    this.policy = detail === NO_DETAIL ? null : source.policyView?.(episode, detail, (step) => this.goTo(step));
    this.timeline = new Timeline(episode, detail, (step) => this.goTo(step), events.zoomed);
    this.now = element("div.now");
    this.moments = [...new Set([
      0, episode.steps, ...detail.cues.map(middleOf),
      ...episode.checkpoints.flatMap(({ opened, step }) => [opened ?? 0, step ?? 0]),
    ])].sort((a, b) => a - b);
    this.cards = episode.checkpoints.map((checkpoint, place) => this.checkpointCard(checkpoint, place));
    this.cueRows = detail.cues.map((cue, place) => element("li", button("cue-row", "", () => this.jump(middleOf(cue)),
      element("b", `${place + 1}`), element("span", cue.text), element("small", `${clock(cue.start)} to ${clock(cue.stop)}`))));
    this.player = element("div.player", this.screen.element, this.controls());
    this.element = element("article.episode",
      element("header", element("h3", `${episode.task} ${episode.index}`), endingBadge(episode),
        data.runs.length > 1 && element("span.run-name", episode.run.name)),
      episode.error && element("p.note", episode.error),
      element("div.stage", this.player, this.timeline.element,
        element("div.present", problem && element("p.note", problem), this.now, this.policy?.notes)),
      this.policy?.element,
      element("div.events",
        element("div", element("h4", "Checkpoints ", element("small", episode.score, episode.choresFailed > 0 && `, and ${counted(episode.choresFailed, "chore")} failed`)), element("ol.checkpoints", this.cards)),
        this.cueRows.length > 0 && element("div", element("h4", "Cues"), element("ol.cues", this.cueRows))));
  }

  controls() {
    const control = (name, label, onclick) => button(`control.${name}`, label, onclick, icon(name));
    this.playButton = control("play", "Play or pause (space)", () => this.toggle());
    this.time = element("output.time");
    this.slider = set(element("input"), { type: "range", min: 0, max: this.episode.steps, ariaLabel: "Step" });
    this.slider.oninput = () => this.goTo(this.slider.valueAsNumber, "soon");
    this.slider.onchange = () => this.goTo(this.slider.valueAsNumber);
    const speed = element("select", SPEEDS.map((each) => new Option(`${each}×`, each, each === 1, each === 1)));
    set(speed, { ariaLabel: "Speed" }).onchange = () => {
      this.speed = Number(speed.value);
      if (this.playing) this.play();
    };
    return element("div.controls",
      element("span.buttons",
        control("previous", "Previous cue or checkpoint (Shift ←)", () => this.skip(-1)),
        control("back", "One step back (←)", () => this.goTo(this.step - 1)),
        this.screen.drawn && this.playButton,
        control("forward", "One step on (→)", () => this.goTo(this.step + 1)),
        control("next", "Next cue or checkpoint (Shift →)", () => this.skip(1))),
      this.slider, this.time, this.screen.drawn && speed);
  }

  checkpointCard(checkpoint, place) {
    const { name, operation, outcome, opened, step } = checkpoint;
    const time = (kind, text, moment) => button(`link.${kind}`, "", () => this.jump(moment), text);
    const notes = this.detail.choices[place];
    return element(`li.checkpoint-card.${outcome}`,
      element("header", element("b", name), element("small", operation), badge(outcome)),
      opened !== null && this.detail.instructions.length > 1 && element("p", this.instructionAt(opened)),
      this.facts(checkpoint, true),
      checkpoint.cueShown === false && element("p.caution",
        checkpoint.cueHidden ? "The arm hid the cue, or the step that makes it failed." : "The policy was never shown the cue."),
      notes && element("div.choice-notes", element("small", `The policy's notes at ${clock(notes.step)}`), noteList(notes.notes)),
      isReached(checkpoint) && element("p.times",
        this.cueLinks(checkpoint),
        opened !== null && time("opened", `Opened at ${clock(opened)}`, opened),
        step !== null && time("decided", `Verdict at ${clock(step)}`, step)));
  }

  // The places of the cues that a checkpoint needs. Only a continuing episode records them.
  neededCues({ cueSpans }) {
    return this.detail.cues.flatMap((cue, place) => (cueSpans.some(([start, stop]) => start === cue.start && stop === cue.stop) ? [place] : []));
  }

  cueLinks(checkpoint) {
    const link = (text, moment) => button("link.its-cue", "", () => this.jump(moment), text);
    const { opened, cueAge } = checkpoint;
    const needed = this.neededCues(checkpoint);
    const age = Math.round(cueAge * STEPS_PER_SECOND);
    if (!needed.length) return age > 0 && link(`Oldest cue ended ${clock(age)} before`, opened - age - 1);
    return element("span", `Needs ${needed.length > 1 ? "cues" : "cue"} `,
      needed.flatMap((place, rank) => [rank > 0 && ", ", link(`${place + 1}`, middleOf(this.detail.cues[place]))]),
      age > 0 && `, from ${clock(age)} before`);
  }

  facts({ memory, expected, chosen, outcome }, decided) {
    const rows = [["True memory", memory], ["Expected", expected]];
    if (decided && !this.episode.run.by_goals && outcome !== "unreached") rows.push(["Chosen", chosen || "nothing"]);
    return element("dl.facts", rows.filter(([, text]) => text).flatMap(([name, text]) => [element("dt", name), element("dd", text)]));
  }

  // Shows a step, without telling anyone. The promise is kept once the panel has its full height.
  show(wanted) {
    const step = (this.step = clamp(wanted, 0, this.episode.steps));
    this.slider.value = step;
    fill(this.time, clock(step), element("small", ` step ${step.toLocaleString("en")}`));
    this.screen.show(step);
    this.timeline.show(step);
    this.describe(step);
    return this.policy?.show(step);
  }

  instructionAt(step) {
    return this.detail.instructions.findLast(({ start }) => start <= step)?.text;
  }

  describe(step) {
    const { checkpoints, steps } = this.episode;
    const during = ({ start, stop }) => (start <= step && (step < stop || step === start || stop === steps));
    const cues = this.detail.cues.flatMap((cue, place) => (during(cue) ? [place] : []));
    // At a verdict the instruction may have changed already, but the one that was being followed matters.
    const ended = checkpoints.some((each) => each.step === step) && !checkpoints.some((each) => each.opened === step);
    const instruction = this.instructionAt(ended ? step - 1 : step);
    const visit = this.detail.visits.findLastIndex(([start, stop]) => during({ start, stop }));
    const open = checkpoints.flatMap((each, place) => (
      isReached(each) && (each.opened ?? each.step) <= step && step <= (each.step ?? steps) ? [place] : []));
    const decided = (place) => (checkpoints[place].step ?? steps) <= step;
    const shown = JSON.stringify([instruction, visit, cues, open, open.map(decided)]);
    if (shown === this.shown) return;
    this.shown = shown;
    fill(this.now,
      instruction && element("div.instruction", element("small", visit < 0 ? "Instruction" : `Instruction, in visit ${visit + 1}`), instruction),
      cues.map((place) => element("div.cue", element("small", `Cue ${place + 1}`), this.detail.cues[place].text)),
      open.map((place) => element(`div.open.${decided(place) ? checkpoints[place].outcome : "unreached"}`,
        element("header", element("b", checkpoints[place].name), decided(place) ? badge(checkpoints[place].outcome) : badge("unreached", "open")),
        this.facts(checkpoints[place], decided(place)), element("p.times", this.cueLinks(checkpoints[place])))));
    this.timeline.highlight(open.flatMap((place) => this.neededCues(checkpoints[place])));
    for (const [rows, current] of [[this.cards, open], [this.cueRows, cues]]) {
      rows.forEach((row, place) => { row.ariaCurrent = current.includes(place) ? "step" : null; });
      reveal(rows[current[0]]);
    }
  }

  goTo(step, how = "replace") {
    this.pause();
    this.show(step);
    this.events.moved(this, how);
  }

  // Goes to a step from a list that may be far below the pictures.
  jump(step) {
    this.goTo(step);
    this.player.scrollIntoView({ block: "nearest" });
  }

  skip(direction, how) {
    const { moments, step } = this;
    this.goTo((direction > 0 ? moments.find((each) => each > step) : moments.findLast((each) => each < step)) ?? step, how);
  }

  toggle() {
    if (this.playing) this.goTo(this.step);
    else if (this.screen.drawn) this.play();
  }

  play() {
    this.goTo(this.step === this.episode.steps ? 0 : this.step);
    const present = this.screen.play(this.speed, this.step);
    const advance = () => {
      const step = present();
      if (step >= this.episode.steps) return this.goTo(step);
      this.playing = requestAnimationFrame(advance);
      if (step === this.step) return undefined;
      this.show(step);
      return this.events.moved(this, "soon");
    };
    this.playing = requestAnimationFrame(advance);
    fill(this.playButton, icon("pause"));
  }

  pause() {
    if (!this.playing) return;
    cancelAnimationFrame(this.playing);
    this.playing = null;
    this.screen.pause();
    fill(this.playButton, icon("play"));
  }

  // The step of this episode that matches the present one of `other`, which is the same episode in another run.
  // One policy may be quicker, so time counts from the last cue or checkpoint that both have.
  stepMatching(other) {
    const theirs = other.landmarks();
    const pairs = [...this.landmarks()].filter(([name]) => theirs.has(name)).map(([name, step]) => [theirs.get(name), step]);
    pairs.sort(([a], [b]) => a - b);
    const [from, to] = pairs.find(([step]) => step === other.step) ?? pairs.findLast(([step]) => step < other.step) ?? [0, 0];
    const limit = pairs.find(([step]) => step > other.step)?.[1] ?? Infinity;
    return Math.min(to + other.step - from, Math.max(to, limit));
  }

  landmarks() {
    return new Map([
      ...this.episode.checkpoints.map(({ step }, place) => [`verdict ${place}`, step]),
      ...this.episode.checkpoints.map(({ opened }, place) => [`opened ${place}`, opened]),
      ...this.detail.cues.map(({ start, text }, place) => [`cue ${place} ${text}`, start]),
    ].filter(([, step]) => step !== null));
  }

  close() {
    this.pause();
    this.screen.close();
    this.timeline.resizes.disconnect();
  }
}
