
// The table of a function's steps. It holds one page of them at a time, so that thousands stay quick.

class KernelTable {
  static PAGE = 50;

  // `choose` is told of a step that the reader picks.
  constructor(shown, choose) {
    this.steps = shown.steps;
    this.choose = choose;
    this.columns = KernelTable.columnsFor(shown);
    this.order = { column: this.columns[0], descending: false };
    this.chosen = null;
    this.filter = html("input", {
      type: "search",
      placeholder: "Filter by kernel, source node or function",
      "aria-label": "Filter",
      input: () => this.arrange(),
    });
    this.status = html("small", { role: "status" });
    this.previous = html("button", { click: () => this.turnTo(this.page - 1) }, "Previous");
    this.next = html("button", { click: () => this.turnTo(this.page + 1) }, "Next");
    this.body = html("tbody", {});
    for (const column of this.columns) {
      column.heading = html("th", { class: column.style, title: column.meaning },
        html("button", { click: () => this.sortBy(column) }, column.name));
    }
    const total = sum(shown.steps.map((step) => step.cost));
    this.element = html("div", { class: "card" },
      html("b", {}, shown.profile ? "Time by kind of kernel" : "Operations by kind of kernel"), " ",
      !shown.profile && faint("For times, make the report with ", code("--profile FILE"), "."),
      stack(shown.families, (amount) => percent(amount, total)),
      html("div", { class: "tools" }, this.filter, this.status, this.previous, this.next),
      html("div", { class: "scroll" }, html("table", { class: "kernels" },
        html("thead", {}, html("tr", {}, this.columns.map((column) => column.heading))), this.body)));
    this.arrange();
  }

  // A column of numbers that would all be zero is left out.
  static columnsFor({ steps }) {
    const time = sum(steps.map((step) => step.ms));
    const longest = most(steps.map((step) => step.ms));
    const number = (name, key, text, meaning) => steps.some((step) => key(step) > 0) &&
      { name, key, meaning, style: "number", largestFirst: true, cell: (step) => key(step) > 0 && text(key(step)) };
    const share = number("share", (step) => step.ms, (ms) => percent(ms, time), "Of the function's time");
    return [
      { name: "step", style: "number", key: (step) => step.index, cell: (step) => step.index },
      { name: "kernel", style: "kernel", key: (step) => step.kernel,
        cell: (step) => [code(step.kernel), faint([step.result, placeText(step)].filter(Boolean).join(" · "))] },
      { name: "source nodes", key: (step) => step.nodes[0] ?? "", cell: (step) => someOf(step.nodes, 4, chip) },
      number("time", (step) => step.ms, timeText, "In one call of the function"),
      share && { ...share, style: "number meter", css: (step) => `--share: ${percent(step.ms, longest)}` },
      number("GFLOP/s", (step) => step.gflops, (rate) => rate.toFixed(1)),
      number("operations", (step) => step.flops, operationsText, "For one run, with every dimension at its bound"),
      number("weights", (step) => step.weight_bytes, bytes, "Those that no earlier step uses"),
      number("code", (step) => step.codeBytes, bytes, "The kernel's, over all variants; steps may share a kernel"),
      number("arena", (step) => step.inUse, bytes, "In use during the step"),
      number("scratch", (step) => step.scratch_bytes, bytes, "For each thread"),
      steps.some((step) => step.schedule) && { name: "schedule", key: (step) => step.schedule,
        meaning: "On the profile's variant, or else on the best", cell: (step) => faint(step.schedule) },
    ].filter(Boolean);
  }

  sortBy(column) {
    const descending = column === this.order.column ? !this.order.descending : Boolean(column.largestFirst);
    this.order = { column, descending };
    this.arrange();
  }

  arrange() {
    const wanted = this.filter.value.trim().toLowerCase();
    const has = (text) => text != null && text.toLowerCase().includes(wanted);
    const { column, descending } = this.order;
    const compare = (a, b) => (a > b) - (a < b);
    this.rows = this.steps.filter((step) => has(step.kernel) || has(step.callee) || has(step.schedule) || step.nodes.some(has))
      .sort((a, b) => compare(column.key(a), column.key(b)) * (descending ? -1 : 1));
    for (const { heading } of this.columns) heading.removeAttribute("aria-sort");
    column.heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    this.turnTo(0);
  }

  turnTo(page) {
    this.page = page;
    const begin = page * KernelTable.PAGE;
    const end = Math.min(begin + KernelTable.PAGE, this.rows.length);
    replace(this.body, this.rows.slice(begin, end).map((step) =>
      html("tr", { class: step.index === this.chosen && "chosen", click: () => this.choose(step.index) },
        this.columns.map((column) => html("td", { class: column.style, style: column.css?.(step) }, column.cell(step))))));
    replace(this.status, end === 0 ? "no step matches" : `${grouped(begin + 1)} to ${grouped(end)} of ${grouped(this.rows.length)}`);
    this.previous.disabled = page === 0;
    this.next.disabled = end === this.rows.length;
    this.previous.hidden = this.next.hidden = this.steps.length <= KernelTable.PAGE;
  }

  show(index) {
    this.chosen = index;
    if (!this.rows.includes(this.steps[index])) {
      this.filter.value = "";
      this.arrange();
    }
    const position = this.rows.indexOf(this.steps[index]);
    const page = Math.floor(position / KernelTable.PAGE);
    if (page !== this.page) this.turnTo(page);
    // The rows stay, so that text in them can be selected.
    for (const row of this.body.rows) row.classList.toggle("chosen", row.sectionRowIndex === position % KernelTable.PAGE);
  }
}
