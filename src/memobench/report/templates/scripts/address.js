// The page's state, kept after the # of its address so that a reload or a link comes to the same place.
const address = {
  values: new URLSearchParams(location.hash.slice(1)),
  listeners: [],
  timer: null,

  get(name) {
    return this.values.get(name) ?? "";
  },

  // `how` is "push" for a change that the Back button undoes, and "soon" for one of many in quick succession,
  // since browsers ignore a page that changes its address too often.
  set(changes, how = "replace") {
    if (how === "push" && this.timer) this.write();
    for (const [name, value] of Object.entries(changes)) {
      if (value === "") this.values.delete(name);
      else this.values.set(name, value);
    }
    if (how === "push") this.write("pushState");
    else if (how === "soon") this.timer ??= setTimeout(() => this.write(), 350);
    else this.write();
  },

  write(method = "replaceState") {
    clearTimeout(this.timer);
    this.timer = null;
    history[method]({ scroll: scrollY }, "", `#${String(this.values).replaceAll("%2F", "/")}`);
  },

  // Calls `listener` now, and whenever the user goes to another address. It may return a promise.
  watch(listener) {
    this.listeners.push(listener);
  },

  async follow() {
    const scroll = history.state?.scroll;
    clearTimeout(this.timer);
    this.timer = null;
    this.values = new URLSearchParams(location.hash.slice(1));
    const target = $(location.hash.slice(1)) ?? (this.values.has("episode") && $("episodes"));
    await Promise.all(this.listeners.map((listener) => listener()));
    if (scroll !== undefined) scrollTo(0, scroll);
    else if (target) target.scrollIntoView();
  },

  start() {
    history.scrollRestoration = "manual";
    addEventListener("popstate", () => this.follow());
    addEventListener("scroll", () => this.set({}, "soon"));
    // A link within the page changes only the part of the state that it names.
    document.addEventListener("click", (event) => {
      const link = event.target.closest("a[href^='#']");
      if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      const section = $(link.hash.slice(1));
      if (!section) viewer.openFiltered(new URLSearchParams(link.hash.slice(1)));
      (section ?? $("episodes")).scrollIntoView();
    });
    return this.follow();
  },
};
