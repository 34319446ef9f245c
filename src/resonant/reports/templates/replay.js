function setUpReplay({ steps, features, actions, colours, played, valued }, markOnMap) {
  const SHORT_LIST = 8; // so few rules are all shown, with the one that fired lit
  const position = byId("position");
  const last = steps.length - 1;
  const isDrawn = (step) => step.picture || step.text;
  let timer = null;

  // Each feature's value now, over a line of its course through the episode.
  const gauges = features.map((name, feature) => {
    const course = steps.map((step) => step.state[feature]);
    const low = course.reduce((a, b) => Math.min(a, b));
    const range = course.reduce((a, b) => Math.max(a, b)) - low;
    const points = course.map((value, index) => `${index},${range ? 1 - (value - low) / range : 0.5}`).join(" ");
    const cursor = svg("line", { y1: -0.1, y2: 1.1 });
    const frame = { viewBox: `0 -0.1 ${last || 1} 1.2`, preserveAspectRatio: "none" };
    const line = played ? svg("svg", frame, svg("polyline", { points }), cursor) : "";
    const reading = html("b");
    byId("state").append(html("div", {}, html("span", { title: name }, name), reading, line));
    return { reading, cursor };
  });
  byId("replay").classList.toggle("unseen", !steps.some(isDrawn));
  byId("replay").classList.toggle("lone", !played);
  byId("replay").classList.toggle("listed", !valued);

  const colourAt = (step) => colours[step.action] ?? "#b8c0c9";
  const stripes = steps.map((step, x) => svg("rect", { x, width: 1, height: 1, fill: colourAt(step) }));
  filled(byId("timeline"), { viewBox: `0 0 ${steps.length} 1` }, stripes);

  function valueRows(step) {
    const numbers = step.values.map(([, value]) => value).filter((value) => value !== null);
    const [low, high] = [Math.min(0, ...numbers), Math.max(0, ...numbers)];
    const percent = (value) => (100 * value) / (high - low || 1);
    const rows = step.values.map(([action, value, allowed]) => {
      const place = `margin-left:${percent(Math.min(value, 0) - low)}%;width:${percent(Math.abs(value))}%`;
      const chosen = action === step.action;
      return html(
        "div",
        { class: chosen ? "chosen" : allowed ? "" : "barred" },
        html("span", { title: actions[action] }, swatch(colours[action]), actions[action]),
        html("span", { class: "bar" }, html("i", { style: `${place};background:${colours[action]}` })),
        html("span", {}, !allowed ? "not allowed" : valued ? (value ?? "") : chosen ? "taken" : ""),
      );
    });
    const hidden = actions.length - rows.length;
    return hidden ? [...rows, html("p", { class: "lead" }, `and ${hidden} other actions`)] : rows;
  }

  function firedRow(head, text, lit, favourite = null) {
    const here = favourite === null ? "" : html("em", {}, `here it favours ${actions[favourite]}`);
    return html("div", { class: lit ? "lit" : "" }, html("span", {}, head), html("code", {}, ...highlighted(text), here));
  }

  const lines = [...document.querySelectorAll("#rules td.rule")].map((cell) => [
    cell.previousSibling.textContent,
    cell.textContent,
  ]);

  function firedRows(step) {
    if (lines.length <= SHORT_LIST && lines.some(([number]) => number === `${step.rule}`)) {
      return lines.map(([number, text]) => firedRow(number, text, number === `${step.rule}`));
    }
    const rows = step.parts.map(([text, strength, favourite], rank) =>
      firedRow(`${Math.round(100 * strength)}%`, text, !rank, favourite),
    );
    return step.more ? [...rows, html("p", { class: "lead" }, `and ${step.more} more`)] : rows;
  }

  function show(index) {
    position.value = index;
    const at = position.valueAsNumber; // the slider keeps it within range
    const step = steps[at];
    const acting = "action" in step;
    const drawn = steps.slice(0, at + 1).findLast(isDrawn) ?? step;
    byId("picture").hidden = !drawn.picture;
    if (drawn.picture) byId("picture").src = drawn.picture;
    byId("drawing").hidden = !drawn.text;
    byId("drawing").textContent = drawn.text ?? "";
    byId("taken").textContent = drawn === step ? "" : `at step ${drawn.number}`;
    gauges.forEach(({ reading, cursor }, feature) => {
      reading.textContent = step.readings[feature];
      filled(cursor, { x1: at, x2: at }, []);
    });
    const ending = html("p", { class: "ending" }, `The episode ends with a return of ${step.total}.`);
    byId("values").replaceChildren(...(acting ? valueRows(step) : [ending]));
    byId("fired").replaceChildren(...(acting ? firedRows(step) : []));
    byId("meaning").textContent = step.meaning ?? "";
    byId("unfamiliar").hidden = !acting || step.familiar;
    byId("counter").textContent = played
      ? `Step ${step.number} of ${steps[last].number} · reward ${step.reward} · return ${step.total}`
      : `State ${at + 1} of ${steps.length}`;
    markOnMap(step.place);
  }

  function pause() {
    clearTimeout(timer);
    timer = null;
    byId("play").textContent = "Play";
  }

  function advance() {
    if (position.valueAsNumber === last) return pause();
    timer = setTimeout(() => {
      show(position.valueAsNumber + 1);
      advance();
    }, 1000 / byId("speed").value);
  }

  function toggle() {
    if (timer !== null) return pause();
    if (position.valueAsNumber === last) show(0);
    byId("play").textContent = "Pause";
    advance();
  }

  function move(by) {
    pause();
    show(position.valueAsNumber + by);
  }

  position.max = last;
  position.addEventListener("input", () => move(0));
  byId("play").addEventListener("click", toggle);
  byId("back").addEventListener("click", () => move(-1));
  byId("forward").addEventListener("click", () => move(1));
  document.addEventListener("keydown", ({ key, target, altKey }) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (by && !altKey && !target.matches("input, select")) move(by);
  });
  show(0);
}
