// Okabe and Ito's colours, which stay apart for colour-blind readers, and two more.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#7a5cd0", "#d55e00", "#56b4e9", "#8c8c3a"];
// From blue to yellow, growing lighter throughout, so that it also reads without colour.
const SCALE = [
  [38, 58, 140],
  [36, 122, 176],
  [52, 174, 156],
  [154, 208, 96],
  [250, 226, 72],
];
const SHADES = 24;
const UNDECIDED = "var(--faint)";

// How the values of one part of the action are named and coloured, throughout the page.
function painter({ name, names }, index, { map }) {
  if (names) {
    const places = new Map(names.map(([value], place) => [value, place]));
    // Turning by the golden angle keeps neighbours apart however many there are.
    const hue = (place) => (names.length > COLOURS.length ? `hsl(${205 + 137.508 * place} 62% 48%)` : COLOURS[place]);
    const colour = (value) => (places.has(value) ? hue(places.get(value)) : UNDECIDED);
    return { name, colour, text: (value) => names[places.get(value)]?.[1] ?? "no action" };
  }
  const [low, high] = rangeOf(map.maps.flatMap(({ actions }) => actions[index]));
  function colour(value) {
    if (value === null) return UNDECIDED;
    const share = Math.max(0, Math.min(1, (value - low) / (high - low || 1)));
    const at = (Math.round(SHADES * share) / SHADES) * (SCALE.length - 1);
    const [from, to] = [SCALE[Math.floor(at)], SCALE[Math.ceil(at)]];
    return `rgb(${from.map((channel, k) => Math.round(channel + (to[k] - channel) * (at % 1)))})`;
  }
  const shades = `linear-gradient(to right, ${SCALE.map((each) => `rgb(${each})`)})`;
  const bar = () => html("i", { class: "swatch scale", style: `background:${shades}` });
  const scale = () => html("span", {}, `${name}: ${brief(low)}`, bar(), brief(high));
  return { name, colour, scale, text: (value) => (Number.isFinite(value) ? brief(value) : "no action") };
}

// Round numbers within a span, each with how far along it lies.
function ticks([low, high], most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= most);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => {
    const value = (first + k) * step;
    return [(value - low) / (high - low), `${Number(value.toPrecision(10))}`];
  });
}

// Sizes a plot in real pixels, so that its text is as large on a phone as anywhere, and labels its axes.
// An axis has a name, and `ticks(room)` for so many pixels.
function frame(plot, across, up) {
  const whole = Math.max(plot.parentNode.clientWidth, 200);
  const [top, height] = [8, up ? Math.min(0.72 * whole, 320) : 70];
  const rising = up ? up.ticks(height, 34) : [];
  const left = up ? 28 + 6.8 * Math.max(...rising.map(([, text]) => text.length), 0) : 14;
  const width = whole - left - 16;
  const x = (share) => left + share * width;
  const y = (share) => top + (1 - share) * height;
  filled(plot, { width: whole, height: top + height + 42 });
  const label = (text, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, text);
  const labels = [
    ...across.ticks(width, 70).map(([at, text]) => label(text, { x: x(at), y: y(0) + 17 })),
    ...rising.map(([at, text]) => label(text, { x: left - 6, y: y(at) + 4, "text-anchor": "end" })),
    label(across.name, { x: x(0.5), y: y(0) + 37, class: "name" }),
    up ? label(up.name, { transform: `translate(13 ${y(0.5)}) rotate(-90)`, class: "name" }) : "",
  ];
  return { x, y, width, height, labels };
}

const numberAxis = (name, span) => ({ name, ticks: (room, each) => ticks(span, Math.max(room / each, 2.5)) });

function drawLearningCurve({ steps, means, low, high }, marks) {
  const plot = byId("curve");
  const levels = Object.entries(marks).filter(([, level]) => level !== null);
  const [least, most] = rangeOf([...means, ...low, ...high, ...levels.map(([, level]) => level)]);
  const margin = (most - least || Math.abs(most) || 1) / 12;
  const span = [least - margin, most + margin];

  function draw() {
    const { x, y, labels } = frame(plot, numberAxis("training steps", [0, steps.at(-1)]), numberAxis("return", span));
    const height = (value) => y((value - span[0]) / (span[1] - span[0]));
    const points = (values) => values.map((value, k) => `${x(steps[k] / steps.at(-1))},${height(value)}`);
    plot.replaceChildren(
      svg("rect", { x: x(0), y: y(1), width: x(1) - x(0), height: y(0) - y(1), class: "ground" }),
      svg("polygon", { points: [...points(low), ...points(high).reverse()].join(" "), class: "spread" }),
      svg("path", { d: `M${points(means).join("L")}h0`, class: "course" }),
      ...levels.flatMap(([name, level]) => [
        svg("path", { d: `M${x(0)} ${height(level)}H${x(1)}`, class: "level" }),
        svg(
          "text",
          {
            x: x(name === "goal" ? 0.01 : 0.99),
            y: height(level) - 5,
            "text-anchor": name === "goal" ? "start" : "end",
          },
          name,
        ),
      ]),
      ...labels,
    );
  }

  addEventListener("resize", draw);
  draw();
}
