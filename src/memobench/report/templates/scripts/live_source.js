// Where the page of `memobench view` gets its timelines and pictures: from the server, which draws them on demand.
async function request(path) {
  const response = await fetch(path).catch(() => {
    throw new Error("The server has stopped. Start `memobench view` again, and add the part of this address from # to the one it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const requestJson = async (path) => (await request(path)).json();
const pathOf = (episode) => `episodes/${episode.place}`;

function liveSource() {
  return {
    detail: (episode) => requestJson(pathOf(episode)),
    screen: (episode) => new LiveScreen(episode),
    policyView: (episode, detail, goTo) => new PolicyView(episode, detail, goTo),
  };
}

class LiveScreen {
  constructor(episode) {
    this.drawn = true;
    const canvas = set(element("canvas"), { role: "img", ariaLabel: "The front and the wrist camera" });
    const caption = element("figcaption");
    this.element = element("figure.screen", canvas, caption);
    this.show = latestOnly(async (step) => {
      try {
        const picture = await createImageBitmap(await (await request(`${pathOf(episode)}/steps/${step}.jpg`)).blob());
        set(canvas, { width: picture.width, height: picture.height }).getContext("2d").drawImage(picture, 0, 0);
        picture.close();
        canvas.dataset.step = step;
        fill(caption, "The front and the wrist camera.");
      } catch (error) {
        set(canvas, { width: 0 });
        delete canvas.dataset.step;
        fill(caption, element("span.note", error.message));
      }
    });
  }

  // Time runs on its own, and steps that the server cannot draw in time are skipped.
  play(speed, from) {
    const start = performance.now();
    return () => from + Math.floor(((performance.now() - start) / 1000) * STEPS_PER_SECOND * speed);
  }

  pause() {}

  close() {}
}
