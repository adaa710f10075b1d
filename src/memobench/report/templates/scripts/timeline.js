// The timeline of one episode: a lane each for control, cues, queries and checkpoints. A click goes to that moment.
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600];
const PIXELS_PER_LETTER = 6.6;
const MAX_PIXELS_PER_STEP = 2;
const EDGE = 10;
const TAP_PIXELS = 12;
const middleOf = (cue) => Math.floor((cue.start + cue.stop) / 2);
const isReached = (checkpoint) => (checkpoint.opened ?? checkpoint.step) !== null;
const momentOf = (checkpoint) => checkpoint.step ?? checkpoint.opened;

class Timeline {
  constructor(episode, detail, goTo, onZoom) {
    set(this, { episode, detail, goTo, steps: episode.steps, zoom: 1, step: 0, needed: [], width: 0 });
    this.names = element("div.lane-names");
    this.lanes = element("div.lanes");
    this.scroller = element("div.lane-scroller", this.lanes);
    this.zoomOut = button("small.zoom-out", "Zoom out", () => onZoom(this.zoom / 2), "−");
    this.zoomIn = button("small.zoom-in", "Zoom in", () => onZoom(this.zoom * 2), "+");
    this.element = element("div.timeline", this.names, this.scroller);
    this.lanes.onclick = ({ clientX, target }) => {
      const distance = (mark) => Math.abs(mark.getBoundingClientRect().left - clientX);
      const [near] = [...target.querySelectorAll(":scope > .thin")].sort((a, b) => distance(a) - distance(b));
      if (near && distance(near) < TAP_PIXELS) near.click(); // A thin mark is hard to hit with a finger.
      else goTo(Math.round((clientX - this.lanes.getBoundingClientRect().left) / this.scale));
    };
    this.resizes = new ResizeObserver(() => this.scroller.clientWidth !== this.width && requestAnimationFrame(() => this.draw()));
    this.resizes.observe(this.scroller);
  }

  draw(zoom = this.zoom) {
    const { detail, episode, steps } = this;
    this.width = this.scroller.clientWidth;
    const most = 2 ** Math.max(0, Math.ceil(Math.log2((MAX_PIXELS_PER_STEP * steps) / (this.width || 1))));
    this.zoom = clamp(zoom, 1, most);
    this.scale = (this.width * this.zoom - 2 * EDGE) / steps;
    this.zoomOut.disabled = this.zoom === 1;
    this.zoomIn.disabled = this.zoom === most;
    this.cueMarks = [];
    const checkpoints = episode.checkpoints.filter(isReached).map((checkpoint) => ({
      start: checkpoint.opened ?? checkpoint.step, stop: checkpoint.step ?? steps, moment: momentOf(checkpoint),
      kind: `checkpoint.${checkpoint.outcome}`, labels: [checkpoint.name, checkpoint.outcome === "passed" ? "" : "×"],
      title: `${checkpoint.name}: ${checkpoint.outcome}`,
    }));
    const lanes = [
      ["Visits", this.marks(detail.visits.map(([start, stop], place) => ({
        start, stop, moment: start, kind: "visit", labels: [`Visit ${place + 1}`, `${place + 1}`], title: `Visit ${place + 1}`,
      })), 1)],
      ["Cues", this.marks(detail.cues.map((cue, place) => ({
        ...cue, moment: middleOf(cue), kind: "cue", place, labels: [`${place + 1} ${cue.text}`, `${place + 1}`], title: cue.text,
      })), 18)],
      ["Checkpoints", this.marks(checkpoints, 12)],
      ["Chores", this.strokes("acting", detail.chores.map(({ start, stop }) => [start, stop]))],
      ["Policy acts", this.strokes("acting", detail.acting)],
      ["Queries", this.strokes("queries", detail.queries.map((step) => [step, step]))],
      ["Frames sent", this.strokes("sent", (detail.log?.sent ?? []).map((step) => [step, step]))],
    ].filter(([, lane]) => lane);
    set(this.lanes.style, { width: `${steps * this.scale}px`, margin: `0 ${EDGE}px` });
    this.cursor = element("i.cursor");
    fill(this.lanes, lanes.map(([, lane]) => lane), this.axis(), this.cursor);
    fill(this.names, lanes.map(([name, lane]) => {
      const label = element("span", name);
      label.style.height = lane.style.height;
      return label;
    }), element("div.zoom", this.zoomOut, this.zoomIn));
    this.show(this.step, true);
    this.highlight(this.needed);
  }

  // Picks out the cues that the open checkpoint needs, which may be a few among hundreds.
  highlight(needed) {
    this.needed = needed;
    this.lanes.classList.toggle("picking", needed.length > 0);
    this.cueMarks.forEach((mark, place) => mark.classList.toggle("needed", needed.includes(place)));
  }

  // Marks that would cover one another go into rows of their own. In a crowded lane they are thin instead.
  marks(spans, leastWidth) {
    if (!spans.length) return null;
    const crowded = spans.length * leastWidth > 1.5 * this.steps * this.scale;
    const ends = [];
    const made = spans.map(({ start, stop, moment, kind, labels, title, place }) => {
      const width = Math.max((stop - start) * this.scale, crowded ? Math.min(3, leastWidth) : leastWidth);
      const left = ((start + stop) * this.scale - width) / 2;
      let row = ends.findIndex((end) => end <= left + 0.01);
      if (row < 0) row = crowded && ends.length >= 3 ? ends.indexOf(Math.min(...ends)) : ends.length;
      ends[row] = left + width;
      const label = labels.find((text) => text.length * PIXELS_PER_LETTER + 4 <= width);
      const mark = button(`mark.${kind}`, `${title} (${clock(start)} to ${clock(stop)})`, (event) => {
        event.stopPropagation();
        this.goTo(moment);
      }, label);
      mark.classList.toggle("thin", width < 8);
      set(mark.style, { left: `${left}px`, width: `${width}px`, top: `${20 * row}px` });
      if (kind === "cue") this.cueMarks[place] = mark;
      return set(mark, { tabIndex: -1 });
    });
    const lane = element("div.lane", made);
    lane.style.height = `${20 * ends.length - 2}px`;
    return lane;
  }

  // One path for a whole lane, since a long episode has many thousands of queries.
  strokes(kind, spans) {
    if (!spans.length) return null;
    const boxes = new Set(spans.map(([start, stop]) =>
      `M${Math.floor(start * this.scale)} 0h${Math.max(1, Math.round((stop - start) * this.scale))}v12H${Math.floor(start * this.scale)}z`));
    const lane = element(`div.lane.${kind}`, drawing("svg", { width: "100%", height: 12 }, drawing("path", { d: [...boxes].join("") })));
    lane.style.height = "12px";
    return lane;
  }

  axis() {
    const gap = STEPS_PER_SECOND * (TICK_SECONDS.find((seconds) => seconds * STEPS_PER_SECOND * this.scale >= 56) ?? 7200);
    const ticks = [];
    for (let step = 0; (this.steps - step) * this.scale > 36; step += gap) {
      ticks.push(element("span", clock(step, 0)));
      ticks.at(-1).style.left = `${step * this.scale}px`;
    }
    return element("div.axis", ticks);
  }

  show(step, centre = false) {
    this.step = step;
    const x = step * this.scale;
    this.cursor.style.left = `${x - 1}px`;
    const left = this.scroller.scrollLeft;
    if (centre || x < left || x + EDGE > left + this.width) this.scroller.scrollLeft = x + EDGE - this.width / 2;
  }
}
