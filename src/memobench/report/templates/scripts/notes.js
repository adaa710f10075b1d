// The notes that a policy attached to a query.
function noteList(notes) {
  return element("dl.notes", notes.flatMap(({ name, text, numbers, image }) => [
    element("dt", name),
    element("dd", image && set(element("img"), { src: image, alt: name }), numbers.length > 1 && bars(numbers), element("span", text)),
  ]));
}

function bars(numbers) {
  const values = numbers.map((value) => value ?? 0);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const y = (value) => (high - value) / (high - low || 1);
  const d = values.map((value, place) => `M${place} ${y(0)}V${y(value)}h0.8V${y(0)}z`).join("");
  const size = { width: Math.min(14 * values.length, 240), height: 28, preserveAspectRatio: "none" };
  return drawing("svg", { class: "bars", viewBox: `0 0 ${values.length} 1`, ...size }, drawing("path", { d }));
}
