// Draws the map, and returns a function that marks a replayed state on it.
function setUpPolicyMap({ map, origin, remembers }, painters) {
  const MOST_IN_LEGEND = 12;
  const [plot, picker, layer] = ["map", "axes", "layer"].map(byId);
  const ring = svg("circle", { r: 7, class: "ring" });
  const hatch = { id: "hatch", width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" };
  let moveRing = () => {};
  let marked = null;

  function labelled({ name, span, cells }) {
    if (span) return numberAxis(name, span);
    const short = cells.map((text) => (text.length > 13 ? `${text.slice(0, 12)}…` : text));
    const longest = Math.max(...short.map((text) => text.length));
    const stride = (room, each) => Math.ceil((cells.length * (each > 40 ? 7 * longest + 8 : 16)) / room);
    const all = short.map((text, cell) => [(cell + 0.5) / cells.length, text]);
    return { name, ticks: (room, each) => all.filter((_, cell) => cell % stride(room, each) === 0) };
  }

  function draw() {
    const { axes: chosen, actions, limited, known, dots } = map.maps[picker.value];
    const [paint, cells, isLimited] = [painters[layer.value], actions[layer.value], limited[layer.value]];
    const [across, up] = chosen.map((index) => map.axes[index]);
    const [columns, rows] = [across.cells.length, up ? up.cells.length : 1];
    const { x, y, width, height, labels } = frame(plot, labelled(across), up && labelled(up));

    const box = (cell) =>
      `M${x((cell % columns) / columns)} ${y(Math.floor(cell / columns) / rows)}` +
      `h${width / columns}v${-height / rows}h${-width / columns}z`;
    const outlines = new Map(); // one path for each colour, so that no seams show between its cells
    cells.forEach((value, cell) =>
      outlines.set(paint.colour(value), (outlines.get(paint.colour(value)) ?? "") + box(cell)),
    );
    const areas = [...outlines].map(([fill, d]) => svg("path", { d, style: `fill:${fill}`, class: "area" }));
    const cover = (flags, flag, kind) =>
      svg("path", {
        d: cells.map((_, cell) => (flags[cell] === flag ? box(cell) : "")).join(""),
        class: `area ${kind}`,
      });

    // States with the same whole values would hide each other, so their dots are scattered within the cell.
    const scatter = (axis, dot, turn) =>
      axis?.span ? 0 : (0.6 * (((dot * turn) % 1) - 0.5)) / (axis?.cells.length ?? 1);
    const circles = dots[0].flatMap((u, dot) => {
      const v = up ? dots[1][dot] : 0.5;
      if (u === null || v === null) return [];
      const [cx, cy] = [x(u + scatter(across, dot, 0.7549)), y(v + scatter(up, dot, 0.5698))];
      return svg("circle", { cx, cy, r: 1.9, class: "dot" });
    });

    const surface = svg("rect", { x: x(0), y: y(1), width, height, class: "surface" });
    function read({ clientX, clientY }) {
      const edges = surface.getBoundingClientRect();
      const index = (share, count) => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
      const column = index((clientX - edges.left) / edges.width, columns);
      const row = index((edges.bottom - clientY) / edges.height, rows);
      const cell = row * columns + column;
      const where = `${across.name} = ${across.cells[column]}` + (up ? ` and ${up.name} = ${up.cells[row]}` : "");
      const caveat = (isLimited[cell] === "1" ? ", at a limit" : "") + (known[cell] === "0" ? " (a guess)" : "");
      byId("readout").textContent = `Where ${where}, ${paint.name} is ${paint.text(cells[cell])}${caveat}.`;
    }
    surface.addEventListener("pointermove", read);
    surface.addEventListener("pointerdown", read);
    const pattern = svg("pattern", hatch, svg("path", { d: "M1 0v6" }));
    const covers = [cover(isLimited, "1", "limited"), cover(known, "0", "unknown")];
    plot.replaceChildren(pattern, ...areas, ...covers, ...circles, ...labels, ring, surface);

    const size = (value) => outlines.get(paint.colour(value)).length;
    const present = paint.scale ? cells.filter((value) => value === null).slice(0, 1) : [...new Set(cells)];
    const named = present
      .sort((a, b) => size(b) - size(a))
      .slice(0, MOST_IN_LEGEND)
      .sort((a, b) => a - b);
    byId("legend").replaceChildren(
      paint.scale?.() ?? "",
      ...named.map((value) => swatch(paint.colour(value), paint.text(value))),
      present.length > named.length ? `and ${present.length - named.length} more` : "",
      isLimited.includes("1") ? mark("limited", "held at a limit") : "",
      known.includes("0") ? mark("unknown", "faded: a guess, far from any state met") : "",
      circles.length ? mark("dot", origin === "log" ? "logged states" : "states met") : "",
      mark("ring", "the step shown above"),
    );
    const held = map.axes.filter((_, index) => !chosen.includes(index)).map((axis) => `${axis.name} = ${axis.held}`);
    held.push(...map.remembered);
    const example = held.length ? ` (${held.join(", ")})` : "";
    const hasRest = held.length > 0 || map.others > 0 || remembers;
    const caption = [
      `All else${remembers ? ", its memory too," : ""} is held as at one typical step${example}.`,
      "Only states like that have dots. The ring is dashed where its step is unlike that, and acts otherwise.",
    ];
    byId("held").textContent = hasRest ? caption.join(" ") : "";

    moveRing = () => {
      const [u, v = 0.5] = chosen.map((index) => marked?.place[index] ?? null);
      ring.style.display = u === null || v === null ? "none" : "";
      const cell = Math.floor(v * rows) * columns + Math.floor(u * columns);
      const action = marked?.action?.[layer.value] ?? cells[cell];
      const [low, high] = rangeOf(cells); // a number may differ a little within a cell
      ring.classList.toggle("apart", hasRest && Math.abs(action - cells[cell]) > (paint.scale ? (high - low) / 8 : 0));
      filled(ring, { cx: x(u), cy: y(v) });
    };
    moveRing();
  }

  function offer(select, names) {
    select.append(...names.map((name, value) => html("option", { value }, name)));
    select.hidden = names.length < 2;
    select.addEventListener("change", draw);
  }

  offer(
    picker,
    map.maps.map(({ axes }) => axes.map((index) => map.axes[index].name).join(" × ")),
  );
  offer(
    layer,
    painters.map(({ name }) => name),
  );
  addEventListener("resize", draw);
  draw();
  return (step) => {
    marked = step;
    moveRing();
  };
}
