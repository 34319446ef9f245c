// Says why one step's action was taken.
function showReasons(step, texts) {
  const OPEN = 3; // parts that are shown before "more"
  const STUB = 6; // per cent of the track, so that the worst action has a bar too
  const { parts = [], values = [], reasons = [] } = step;

  function partRow([text, strength, stance, link]) {
    const row = byId(`line-${link}`);
    const words = step.byRule ? html("code", {}, ...highlighted(texts[text])) : texts[text];
    const named = row ? html("a", { href: `#${row.id}` }, words) : html("span", {}, words);
    if (row) named.addEventListener("click", (event) => (event.preventDefault(), revealRow(row)));
    if (step.byRule) return html("div", { class: "rule" }, named);
    return html(
      "div",
      { class: "part" },
      html("span", {}, `${strength}%`),
      html("p", {}, html("b", {}, stance), " ", named),
    );
  }

  const [least, high] = rangeOf(values.map(([, value]) => value));
  const low = Math.min(least, 0); // so that a longer bar is a better action, whatever the sign
  const valueRow = ([name, value], rank) => {
    const length = value === null ? 0 : high > low ? STUB + ((100 - STUB) * (value - low)) / (high - low) : 100;
    return html(
      "div",
      { class: rank ? "other" : "policy" },
      html("span", {}, texts[name]),
      html("span", { class: "bar" }, html("i", { style: `width:${length}%` })),
      html("b", {}, value === null ? "not allowed" : brief(value)),
    );
  };

  const rows = parts.map(partRow);
  byId("title").textContent = step.ending ?? texts[step.title];
  byId("decider").replaceChildren(...(step.byRule ? rows : []));
  byId("reasons").replaceChildren(...reasons.map((reason) => html("li", {}, texts[reason])));
  byId("comparison").hidden = !values.length;
  byId("meaning").textContent = texts[step.meaning] ?? "";
  byId("values").replaceChildren(...values.map(valueRow));
  byId("sources").hidden = step.byRule || !rows.length;
  byId("parts").replaceChildren(...(step.byRule ? [] : rows.slice(0, OPEN)));
  byId("more").hidden = rows.length <= OPEN;
  byId("more").firstChild.textContent = `${rows.length - OPEN + step.unlisted} more`;
  const unlisted = step.unlisted ? html("p", { class: "lead" }, `${step.unlisted} are left out of this file.`) : "";
  byId("more").lastChild.replaceChildren(...rows.slice(OPEN), unlisted);
  for (const row of document.querySelectorAll("#lines .deciding")) row.classList.remove("deciding");
  if (step.byRule) byId(`line-${parts[0][3]}`)?.classList.add("deciding");
}
