function setUpReplay(data, painters, markOnMap) {
  const { steps, pictures, texts, origin } = data;
  const position = byId("position");
  const last = steps.length - 1;
  const showCourses = setUpCourses(data, painters, seek);
  let timer = null;

  function showPicture(number) {
    const picture = pictures.findLast((each) => each.number <= number);
    if (!picture) return;
    if (picture.url) byId("picture").src = picture.url;
    else byId("picture").textContent = picture.text;
    byId("taken").textContent = picture.number === number ? "" : `picture of step ${picture.number}`;
  }

  function show(index) {
    position.value = index;
    const at = position.valueAsNumber; // the slider keeps it within range
    const step = steps[at];
    showPicture(step.number);
    showCourses(at);
    showReasons(step, texts);
    markOnMap(step);
    const counters = {
      play: `Step ${step.number} of ${steps[last].number}, return ${step.total}`,
      log: `Row ${step.number}`,
    };
    byId("counter").textContent = counters[origin] ?? `State ${at + 1} of ${steps.length}`;
  }

  function pause() {
    clearTimeout(timer);
    timer = null;
    byId("play").textContent = "Play";
  }

  function advance() {
    if (position.valueAsNumber === last) return pause();
    timer = setTimeout(
      () => {
        show(position.valueAsNumber + 1);
        advance();
      },
      1000 / byId("speed").value,
    );
  }

  function toggle() {
    if (timer !== null) return pause();
    if (position.valueAsNumber === last) show(0);
    byId("play").textContent = "Pause";
    advance();
  }

  function seek(index) {
    pause();
    show(index);
  }

  const move = (by) => seek(position.valueAsNumber + by);
  position.addEventListener("input", () => move(0));
  byId("play").addEventListener("click", toggle);
  byId("back").addEventListener("click", () => move(-1));
  byId("forward").addEventListener("click", () => move(1));
  document.addEventListener("keydown", (event) => {
    const { key, target, altKey } = event;
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (by && !altKey && !target.matches("input, select")) move(by);
    if (key === " " && !target.matches("#filter, select, summary, th button")) {
      event.preventDefault(); // or it would scroll, or press the focused button too
      if (!event.repeat) toggle();
    }
  });
  show(0);
}
