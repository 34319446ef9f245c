// Draws the action and each feature over the steps. Returns a function that shows one step's values on them.
function setUpCourses({ steps, variables, origin }, painters, seek) {
  const OPEN = 6; // features that are shown before "more"
  const hasOrder = origin === "play" || origin === "log";
  const series = (key, index) => steps.map((step) => step[key]?.[index] ?? null);
  const courses = [];

  function add(parent, name, valueAt, { shapes, ends = [], legend = [] }) {
    const cursor = svg("line", { y1: 0, y2: 1 });
    const plot = svg("svg", { viewBox: `0 0 ${steps.length} 1`, preserveAspectRatio: "none" }, ...shapes, cursor);
    function follow({ buttons, clientX }) {
      const { left, width } = plot.getBoundingClientRect();
      if (buttons) seek(Math.floor(((clientX - left) / width) * steps.length));
    }
    plot.addEventListener("pointerdown", follow);
    plot.addEventListener("pointermove", follow);
    const value = html("b");
    const scale = html("small", {}, ...ends.map((end) => html("span", {}, end)));
    const drawn = hasOrder ? [scale, plot, legend.length ? html("p", { class: "legend" }, ...legend) : ""] : [];
    const heading = html("p", {}, html("span", {}, name), value);
    parent.append(html("div", { class: ends.length ? "" : "strip" }, heading, ...drawn));
    courses.push({ value, valueAt, cursor });
  }

  // Curves on one scale, which is that of the `main` ones. An action holds for its whole step.
  function curves(main, others, isHeld) {
    const [low, high] = rangeOf(main.flat());
    const margin = (high - low || Math.abs(high) || 1) * 0.1;
    const y = (value) => Math.max(-1, Math.min(2, (high + margin - value) / (high - low + 2 * margin)));
    const point = (value, k) => (isHeld ? `${k} ${y(value)}h1` : `${k + 0.5} ${y(value)}h0`);
    const path = (values) =>
      values
        .map((value, k) => (value === null ? "" : ((values[k - 1] ?? null) === null ? "M" : "L") + point(value, k)))
        .join("");
    const shapes = Object.entries(others).map(([kind, values]) => svg("path", { d: path(values), class: kind }));
    return { shapes, y, ends: high > low ? [brief(high), brief(low)] : [brief(low)] };
  }

  function numericAction(index) {
    const [action, wish, logged, low, high] = ["action", "wish", "logged", "low", "high"].map((key) =>
      series(key, index),
    );
    const [least, most] = rangeOf([...action, ...logged]);
    // A limit far from all actions would only flatten the curve.
    const isClose = (limit) => limit !== null && limit >= 2 * least - most && limit <= 2 * most - least;
    const limits = [...low, ...high].filter(isClose);
    const isMoved = wish.some((value, k) => value !== null && Math.abs(value - action[k]) > (most - least) / 100);
    const [bottom, top] = rangeOf([least, most, ...limits]);
    const edge = (top - bottom) * 0.06; // a wish beyond the plot runs along its edge
    const asked = wish.map((value) => (value === null ? null : Math.max(bottom - edge, Math.min(top + edge, value))));
    const drawn = { logged, wish: isMoved ? asked : [], course: action };
    const { shapes, y, ends } = curves([action, logged, limits], drawn, true);
    const beyond = (limit, edge) => limit.map((value, k) => (value === null ? "" : `M${k} ${y(value)}h1V${edge}h-1z`));
    const forbidden = svg("path", { d: [...beyond(low, 2), ...beyond(high, -1)].join(""), class: "forbidden" });
    const legend = [
      origin === "log" && mark("course", "this policy"),
      origin === "log" && mark("logged", "the log"),
      isMoved && mark("wish", "asked for, before limits"),
      limits.length && mark("forbidden", "not allowed"),
    ];
    return { shapes: [forbidden, ...shapes], ends, legend: legend.filter(Boolean) };
  }

  function categoricalAction(paint, values) {
    const shapes = values.map((value, x) =>
      svg("rect", { x, width: 1, height: 1, style: `fill:${paint.colour(value)}` }),
    );
    const present = [...new Set(values)].filter((value) => value !== null).sort((a, b) => a - b);
    return { shapes, legend: present.slice(0, 12).map((value) => swatch(paint.colour(value), paint.text(value))) };
  }

  painters.forEach((paint, index) => {
    const text = (key) => (step) => (step[key] ? paint.text(step[key][index]) : "");
    const both = (step) => text("action")(step) + (step.logged ? ` (logged ${text("logged")(step)})` : "");
    if (paint.scale) return add(byId("actions"), paint.name, both, numericAction(index));
    add(byId("actions"), paint.name, text("action"), categoricalAction(paint, series("action", index)));
    if (origin !== "log") return;
    add(byId("actions"), `${paint.name} in the log`, text("logged"), {
      shapes: categoricalAction(paint, series("logged", index)).shapes,
    });
    const differs = (step) => step.action?.[index] !== step.logged[index];
    const shapes = steps.flatMap((step, x) =>
      differs(step) ? svg("rect", { x, width: 1, height: 1, class: "miss" }) : [],
    );
    add(byId("actions"), "Where they differ", (step) => (differs(step) ? "here" : ""), { shapes });
  });

  variables.forEach((name, index) => {
    const course = series("state", index);
    const decided = course.filter((_, k) => steps[k].action); // an episode's end may lie far from the rest
    const nameOf = (value) => steps[course.indexOf(value)]?.readings[index] ?? "";
    const ends = [...new Set(rangeOf(decided).reverse().map(nameOf))];
    const parent = index < OPEN ? byId("state") : byId("rest").lastChild;
    add(parent, name, (step) => step.readings[index], { ...curves([decided], { course }, false), ends });
  });
  byId("rest").hidden = variables.length <= OPEN;
  byId("rest").firstChild.textContent = `${variables.length - OPEN} more, which sway the action less`;

  return (at) => {
    for (const { value, valueAt, cursor } of courses) {
      value.textContent = valueAt(steps[at]);
      filled(cursor, { x1: at + 0.5, x2: at + 0.5 });
    }
  };
}
