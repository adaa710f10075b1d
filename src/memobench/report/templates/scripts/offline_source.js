// Where a report in a file gets its timelines and pictures: from what was stored in it.
const FRAMES_PER_SECOND = 10;
const CONDENSED_SPEED = 0.25;

function offlineSource({ timelines, videos, unreadable }) {
  const unpacked = new Response(new Blob([fromBase64(timelines)]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  return {
    hasVideo: (episode) => episode.place in videos,
    screen: (episode) => (episode.place in videos ? new VideoScreen(videos[episode.place]) : new AbsentScreen(episode)),
    async detail(episode) {
      const found = (await unpacked)[episode.place];
      if (found) return found;
      throw new Error(unreadable[episode.place] ??
        "To stay small, this file leaves out the instruction and cues of this episode. The commands above show them.");
    },
  };
}

class AbsentScreen {
  constructor(episode) {
    this.element = element("div.no-video",
      element("p", "This file has no video of this episode. To see any episode, with the frames as sent and the policy's notes:"),
      command(data.command),
      element("p", "To make a video of this one:"),
      command(`${episode.replay} ${episode.index}`));
  }

  show() {}

  close() {}
}

class VideoScreen {
  constructor({ video, steps, real_time }) {
    set(this, { steps, realTime: real_time, drawn: true });
    this.video = set(element("video"), { muted: true, playsInline: true, preload: "auto" });
    this.video.src = URL.createObjectURL(new Blob([fromBase64(video)], { type: "video/mp4" }));
    this.caption = element("figcaption");
    this.element = element("figure.screen", this.video, this.caption);
    this.video.onerror = () => fill(this.element, element("div.no-video",
      element("p", "This browser cannot play H.264 video. On Linux, Firefox needs FFmpeg for that. This shows the episode without it:"),
      command(data.command)));
  }

  show(step) {
    const distances = this.steps.map((each) => Math.abs(each - step));
    const frame = distances.indexOf(Math.min(...distances));
    if (this.video.paused) this.video.currentTime = (frame + 0.5) / FRAMES_PER_SECOND;
    this.caption.textContent = this.realTime ? "The front and the wrist camera." :
      `The frame at ${clock(this.steps[frame])}. This video has ${this.steps.length} frames, at checkpoints, at cues and between them.`;
  }

  // Starts the video, and returns a function that gives the step which is on screen.
  play(speed) {
    this.video.playbackRate = speed * (this.realTime ? 1 : CONDENSED_SPEED);
    this.video.play().catch(() => {}); // It is rejected if a pause comes before the first frame.
    return () => this.steps[Math.min(this.steps.length - 1, Math.floor(this.video.currentTime * FRAMES_PER_SECOND))];
  }

  pause() {
    this.video.pause();
  }

  close() {
    const url = this.video.src;
    this.video.removeAttribute("src");
    this.video.load();
    URL.revokeObjectURL(url);
  }
}
