
// The chart of a function's steps. In the upper part each buffer is a rectangle, as wide as the steps that
// need it and as high as its bytes. The lower part has each step's time, or its operations.

// Round steps: the largest power of `base`, times one of `factors`, that gives at least `count` ticks.
function ticks(from, to, count, base, factors) {
  let step = 1;
  for (let power = 1; power <= to; power *= base) {
    for (const factor of factors) if (power * factor * count <= to - from) step = power * factor;
  }
  const values = [];
  for (let value = Math.ceil(from / step) * step; value <= to; value += step) values.push(value);
  return values;
}

// Stretches of steps that belong to one called function, loop or branch.
function bands(steps) {
  const found = [];
  for (const step of steps) {
    const name = [step.callee, step.within].filter(Boolean).join(": ");
    const last = found[found.length - 1];
    if (last?.name === name && last.end === step.index) ++last.end;
    else if (name) found.push({ name, begin: step.index, end: step.index + 1 });
  }
  return found;
}

class Timeline {
  static LEFT = 72;
  static TOP = 22;
  static ARENA = 250;
  static GAP = 34;
  static COST = 80;

  // `choose` is told of a step that the reader picks.
  constructor(shown, choose) {
    this.shown = shown;
    this.choose = choose;
    this.begin = 0;
    this.end = shown.steps.length;
    this.chosen = null;
    this.dragFrom = null;
    this.chart = svg("svg", {
      role: "img",
      tabindex: 0,
      "aria-label": "The arena's buffers and the cost of each step. The arrow keys choose a step.",
      height: Timeline.TOP + Timeline.ARENA + Timeline.GAP + Timeline.COST + 24,
      pointerdown: (event) => this.press(event),
      pointermove: (event) => this.move(event),
      pointerup: (event) => this.release(event),
      pointercancel: () => (this.dragFrom = null),
      pointerleave: () => this.point(this.chosen),
      keydown: (event) => this.key(event),
    });
    this.detail = html("div", { class: "detail" });
    this.whole = html("button", { click: () => this.zoom(0, shown.steps.length) }, "Show all steps");
    const hint = "Each rectangle is a buffer at its place in the arena, and the line is the bytes in use. Drag to zoom.";
    this.element = html("div", { class: "card" }, this.figures(),
      html("div", { class: "tools" },
        faint(shown.isPlanned ? hint : "This package does not record its arena. Build it again to see it."), this.whole),
      this.chart, this.detail);
  }

  figures() {
    const { steps, buffers, arena, isPlanned, profile } = this.shown;
    const figure = (value, ...label) => html("div", {}, html("b", {}, value), faint(label));
    const peak = steps.reduce((a, b) => (b.inUse > a.inUse ? b : a));
    return html("div", { class: "figures" },
      isPlanned && figure(bytes(arena), "arena"),
      buffers.length > 0 && [
        figure(bytes(peak.inUse), "most in use, at ",
          html("button", { class: "link", click: () => this.choose(peak.index) }, `step ${peak.index}`)),
        figure(bytes(sum(buffers.map((buffer) => buffer.bytes))), `in ${counted(buffers.length, "buffer")}`),
      ],
      figure(grouped(steps.length), steps.length === 1 ? "step" : "steps"),
      profile && figure(timeText(sum(steps.map((step) => step.ms))), `a call, on ${profileName(profile)}`));
  }

  x(step) {
    return Timeline.LEFT + ((step - this.begin) * (this.width - Timeline.LEFT)) / (this.end - this.begin);
  }

  // Attributes of a rectangle over the steps [begin, end), cut to those in view and at least a pixel wide.
  span(begin, end) {
    const x = this.x(Math.max(begin, this.begin));
    return { x, width: Math.max(1, this.x(Math.min(end, this.end)) - x) };
  }

  draw() {
    this.width = Math.max(this.chart.getBoundingClientRect().width - 12, 2 * Timeline.LEFT);
    const steps = this.shown.steps.slice(this.begin, this.end);
    const bottom = Timeline.TOP + Timeline.ARENA + Timeline.GAP + Timeline.COST;
    const labels = ticks(this.begin, this.end - 1, Math.max(2, this.width / 200), 10, [1, 2, 5]).map((step) =>
      svg("text", { x: this.x(step + 0.5), y: bottom + 16, "text-anchor": "middle" }, step));
    this.cursor = svg("rect", { class: "cursor", y: Timeline.TOP, height: bottom - Timeline.TOP, width: 0 });
    replace(this.chart, this.drawBands(steps), this.drawArena(steps), this.drawCosts(steps, bottom), labels,
      svg("text", { x: Timeline.LEFT - 14, y: bottom + 16, "text-anchor": "end" }, "step"), this.cursor);
    this.whole.disabled = steps.length === this.shown.steps.length;
    this.point(this.chosen);
  }

  rule(y, label) {
    return [svg("line", { class: "grid", x1: Timeline.LEFT, x2: this.width, y1: y, y2: y }),
      svg("text", { x: Timeline.LEFT - 8, y: y + 4, "text-anchor": "end" }, label)];
  }

  drawBands(steps) {
    const LETTER = 6.5;
    const drawn = bands(steps).map(({ name, begin, end }) => {
      const { x, width } = this.span(begin, end);
      const fits = width > LETTER * name.length + 6;
      return [svg("rect", { class: "band", x, width, y: 1, height: 16, rx: 3 }, !fits && svg("title", {}, name)),
        fits && svg("text", { x: x + 4, y: 13 }, name)];
    });
    const label = steps.some((step) => step.callee) ? "calls" : "control";
    return drawn.length > 0 && [drawn, svg("text", { x: Timeline.LEFT - 8, y: 13, "text-anchor": "end" }, label)];
  }

  drawArena(steps) {
    const { arena, buffers } = this.shown;
    const y = (offset) => Timeline.TOP + Timeline.ARENA * (1 - offset / Math.max(arena, 1));
    this.boxes = buffers.filter((buffer) => buffer.last >= this.begin && buffer.first < this.end).map((buffer) => {
      const top = y(buffer.offset + buffer.bytes);
      const box = { ...this.span(buffer.first, buffer.last + 1), y: top, height: Math.max(1.5, y(buffer.offset) - top) };
      return { buffer, element: svg("rect", { class: box.width > 4 && box.height > 3 ? "buffer outlined" : "buffer", ...box }) };
    });
    const line = steps.map((step) => `${this.x(step.index)},${y(step.inUse)} ${this.x(step.index + 1)},${y(step.inUse)}`);
    return [
      ticks(0, arena, 3, 2, [1]).map((offset) => this.rule(y(offset), bytesText(offset).replace(".0", ""))),
      this.boxes.map((box) => box.element),
      buffers.length > 0 && svg("polyline", { class: "in-use", points: line.join(" ") }),
    ];
  }

  drawCosts(steps, bottom) {
    const { profile, colours } = this.shown;
    const highest = most(steps.map((step) => step.cost));
    const gap = this.width > 4 * steps.length ? 1 : 0;
    const bars = steps.filter((step) => step.cost > 0).map((step) => {
      const { x, width } = this.span(step.index, step.index + 1);
      const height = Math.max(1, (Timeline.COST * step.cost) / highest);
      const style = `fill: var(--${colours.get(step.family) ?? "rest"})`;
      return svg("rect", { class: "cost", x, width: width - gap, y: bottom - height, height, style });
    });
    return [this.rule(bottom, 0), this.rule(bottom - Timeline.COST, (profile ? timeText : operationsText)(highest)), bars,
      svg("text", { x: Timeline.LEFT, y: bottom - Timeline.COST - 6 }, profile ? "time of each step" : "operations of each step")];
  }

  // Marks a step and its buffers, and describes it. Null marks none.
  point(index) {
    const step = this.shown.steps[index];
    const inView = step && index >= this.begin && index < this.end;
    fill(this.cursor, inView ? this.span(index, index + 1) : { width: 0 }, []);
    for (const { buffer, element } of this.boxes)
      element.classList.toggle("alive", Boolean(step) && buffer.first <= index && index <= buffer.last);
    if (!step) {
      replace(this.detail, faint("Point at a step to see what it computes. Click to find it in the table."));
      return;
    }
    const facts = [step.result, this.shown.isPlanned && `${bytesText(step.inUse)} in use`,
      step.flops > 0 && `${operationsText(step.flops)} operations`, this.shown.profile && timeText(step.ms), placeText(step)];
    replace(this.detail, html("b", {}, `Step ${index} `), code(step.kernel), " ",
      faint(facts.filter(Boolean).join(" · ")), html("div", {}, someOf(step.nodes, 8, chip)));
  }

  show(index) {
    this.chosen = index;
    const count = this.end - this.begin;
    if (index < this.begin) this.zoom(index, index + count);
    else if (index >= this.end) this.zoom(index + 1 - count, index + 1);
    else this.point(index);
  }

  zoom(begin, end) {
    this.begin = begin;
    this.end = end;
    this.draw();
  }

  stepAt(event) {
    const share = (event.clientX - this.chart.getBoundingClientRect().left - Timeline.LEFT) / (this.width - Timeline.LEFT);
    return Math.min(Math.max(Math.floor(this.begin + share * (this.end - this.begin)), this.begin), this.end - 1);
  }

  // The steps [begin, end) that a drag covers, or null for a click.
  dragged(event) {
    if (this.dragFrom === null || Math.abs(event.clientX - this.dragFrom.clientX) < 5) return null;
    const ends = [this.stepAt(this.dragFrom), this.stepAt(event)];
    return [Math.min(...ends), Math.max(...ends) + 1];
  }

  press(event) {
    if (event.button !== 0) return;
    this.dragFrom = event;
    this.chart.setPointerCapture(event.pointerId);
  }

  move(event) {
    const range = this.dragged(event);
    if (range) fill(this.cursor, this.span(...range), []);
    else this.point(this.stepAt(event));
  }

  release(event) {
    if (this.dragFrom === null) return;
    const range = this.dragged(event);
    this.dragFrom = null;
    if (range) this.zoom(...range);
    else this.choose(this.stepAt(event));
  }

  key(event) {
    const change = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!change) return;
    event.preventDefault();
    const next = this.chosen === null ? this.begin : this.chosen + change;
    if (this.shown.steps[next]) this.choose(next);
  }
}
