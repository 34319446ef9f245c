// Draws the map, and returns a function that marks a replayed state on it.
function setUpPolicyMap({ map, actions, colours }) {
  const MOST_IN_LEGEND = 12;
  const nameOf = (action) => actions[action] ?? "nothing decides";
  const colourOf = (action) => colours[action] ?? "#b8c0c9";
  const plot = byId("map");
  const picker = byId("axes");
  const ring = svg("circle", { r: 7, class: "ring" });
  let moveRing = () => {};
  let marked = null;

  function draw() {
    const { axes: chosen, actions: cells } = map.maps[picker.value];
    const [across, up] = chosen.map((index) => map.axes[index]);
    const [columns, rows] = [across.cells.length, up ? up.cells.length : 1];
    const left = up ? 30 + 6.2 * Math.max(...up.ticks.map(([, text]) => text.length)) : 12;
    const [width, height, top] = [508 - left, up ? 300 : 110, 8];
    const x = (share) => left + share * width;
    const y = (share) => top + (1 - share) * height;
    plot.setAttribute("viewBox", `0 0 520 ${top + height + 44}`);

    const outlines = new Map(); // one path for each action, so that no seams show between its cells
    cells.forEach((action, cell) => {
      const corner = `M${x((cell % columns) / columns)} ${y(Math.floor(cell / columns) / rows)}`;
      const box = `${corner}h${width / columns}v${-height / rows}h${-width / columns}z`;
      outlines.set(action, (outlines.get(action) ?? "") + box);
    });
    const areas = [...outlines].map(([action, d]) => svg("path", { d, fill: colourOf(action), class: "area" }));

    // States with the same whole values would hide each other, so their dots are scattered within the cell.
    const scatter = (axis, dot, turn) =>
      axis && !axis.whole ? 0 : (0.6 * (((dot * turn) % 1) - 0.5)) / (axis ? axis.cells.length : 1);
    const dots = map.dots.flatMap((action, dot) => {
      const [u, v] = [across.dots[dot], up ? up.dots[dot] : 0.5];
      if (u === null || v === null) return [];
      const [cx, cy] = [x(u + scatter(across, dot, 0.7549)), y(v + scatter(up, dot, 0.5698))];
      return svg("circle", { cx, cy, r: 2.4, fill: colourOf(action), class: "dot" });
    });

    const label = (text, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, text);
    const crowded = across.ticks.reduce((sum, [, text]) => sum + text.length, 0) > 50;
    const labels = [
      ...across.ticks.map(([at, text]) => label(text, { x: x(at), y: y(0) + 15, class: crowded ? "small" : "" })),
      label(across.name, { x: x(0.5), y: y(0) + 36, class: "name" }),
    ];
    if (up) {
      labels.push(
        ...up.ticks.map(([at, text]) => label(text, { x: left - 6, y: y(at) + 4, "text-anchor": "end" })),
        label(up.name, { transform: `translate(13 ${y(0.5)}) rotate(-90)`, class: "name" }),
      );
    }

    const tip = svg("title");
    const surface = svg("rect", { x: left, y: top, width, height, class: "surface" }, tip);
    surface.addEventListener("pointermove", ({ clientX, clientY }) => {
      const box = surface.getBoundingClientRect();
      const index = (share, count) => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
      const column = index((clientX - box.left) / box.width, columns);
      const row = index((box.bottom - clientY) / box.height, rows);
      const where = `${across.name} = ${across.cells[column]}` + (up ? `, ${up.name} = ${up.cells[row]}` : "");
      tip.textContent = `${where}: ${nameOf(cells[row * columns + column])}`;
    });
    plot.replaceChildren(...areas, ...dots, ...labels, ring, surface);

    const size = (action) => outlines.get(action)?.length ?? 0;
    const present = [...new Set([...outlines.keys(), ...map.dots])].sort((a, b) => size(b) - size(a));
    const named = present.slice(0, MOST_IN_LEGEND).sort((a, b) => a - b);
    byId("legend").replaceChildren(
      ...named.map((action) => html("span", {}, swatch(colourOf(action)), nameOf(action))),
      present.length > named.length ? `and ${present.length - named.length} more: point at the map` : "",
    );
    const held = map.axes.filter((_, index) => !chosen.includes(index)).map((axis) => `${axis.name} = ${axis.held}`);
    if (map.others) held.push(`and ${map.others} more`);
    byId("held").textContent = held.length ? `The rest are held at a typical state: ${held.join(", ")}.` : "";

    moveRing = () => {
      const [u, v = 0.5] = chosen.map((index) => (marked ? marked[index] : null));
      ring.style.display = u === null || v === null ? "none" : "";
      filled(ring, { cx: x(u), cy: y(v) }, []);
    };
    moveRing();
  }

  const names = ({ axes }) => axes.map((index) => map.axes[index].name).join(" × ");
  picker.append(...map.maps.map((each, value) => html("option", { value }, names(each))));
  picker.hidden = map.maps.length < 2;
  picker.addEventListener("change", draw);
  draw();
  return (place) => {
    marked = place;
    moveRing();
  };
}
