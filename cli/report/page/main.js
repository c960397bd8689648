
// Puts the page together. formats/schema/report.yaml describes its data.

const profileName = (profile) => `${profile.variant}, ${counted(profile.threads, "thread")}`;
const placeText = (step) => [step.callee && `in ${step.callee}`, step.within && `in a ${step.within}`].filter(Boolean).join(", ");

// What the chart and the table show of one function on one target. The profile may be absent.
// Schedules are those of its variant, or else of the best one.
function stepsToShow(view, profile, target, needs) {
  const schedules = new Map(Object.entries(needs.schedules ?? {}));
  const variant = profile?.variant ?? target.variants[0]?.name;
  const { steps: planned, buffers, arena_bytes: arena } = view.plan;
  const changes = new Array(planned.length + 1).fill(0);
  for (const buffer of buffers) {
    changes[buffer.first] += buffer.bytes;
    changes[buffer.last + 1] -= buffer.bytes;
  }
  const codeBytes = new Map(Object.entries(view.kernel_bytes));
  let alive = 0;
  const steps = planned.map((step, index) => {
    const timed = profile?.profile[index];
    alive += changes[index];
    return {
      ...step,
      index,
      family: step.kernel.split("_")[0],
      inUse: Math.min(alive, arena), // an output that is written over its input shares some of its bytes
      codeBytes: codeBytes.get(step.kernel) ?? 0,
      schedule: new Map(Object.entries(schedules.get(step.kernel) ?? {})).get(variant) ?? "",
      ms: timed?.ms ?? 0,
      gflops: timed?.gflops ?? 0,
      cost: timed ? timed.ms : step.flops,
    };
  });
  const families = largestParts(steps, (step) => step.family, (step) => step.cost);
  const colours = new Map(families.map((family) => [family.name, family.colour]));
  return { steps, buffers, arena, isPlanned: view.is_planned, profile, families, colours };
}

function main() {
  const byId = (id) => document.getElementById(id);
  const report = JSON.parse(byId("data").textContent);
  const { manifest } = report;
  document.title = `${plain(manifest.name)} · mlpack report`;
  replace(byId("package"), header(report));
  fill(byId("functions"), {}, [html("div", { class: "cards" }, manifest.functions.map((_, i) => functionCard(report, i)))]);
  fill(byId("bytes"), {}, [manifest.targets.map((target, i) => targetCard(target, report.targets[i])), fileCard(report)]);
  if (manifest.calibration) fill(byId("calibration"), {}, [calibrationCard(manifest.calibration)]).hidden = false;

  const choice = { Function: report.first_function, Target: report.first_target, Profile: 0 };
  const viewOf = () => report.targets[choice.Target]?.functions[choice.Function];
  let timeline = null;

  function showSteps() {
    const target = manifest.targets[choice.Target];
    const shown = stepsToShow(viewOf(), viewOf().profiles[choice.Profile], target, target.functions[choice.Function]);
    if (shown.steps.length === 0) {
      timeline = null;
      for (const id of ["timeline", "kernels"]) replace(byId(id), html("p", { class: "card" }, "This function runs no kernel."));
      return;
    }
    const choose = (index) => {
      timeline.show(index);
      table.show(index);
    };
    const table = new KernelTable(shown, choose);
    timeline = new Timeline(shown, choose);
    replace(byId("kernels"), table.element);
    replace(byId("timeline"), timeline.element);
    timeline.draw();
  }

  function menu(label, names) {
    const change = (event) => {
      choice[label] = event.target.selectedIndex;
      if (label !== "Profile") showProfiles();
      showSteps();
    };
    return html("label", {}, label, html("select", { name: label, change },
      names.map((name, i) => html("option", { selected: i === choice[label] }, name))));
  }

  const profiles = html("span", {});
  function showProfiles() {
    choice.Profile = 0;
    replace(profiles, viewOf().profiles.length > 0 && menu("Profile", viewOf().profiles.map(profileName)));
  }

  byId("steps").hidden = !viewOf();
  if (!viewOf()) return;
  replace(byId("choice"), menu("Function", manifest.functions.map((one) => one.name)),
    menu("Target", manifest.targets.map((one) => one.name)), profiles);
  showProfiles();
  showSteps();
  addEventListener("resize", () => timeline?.draw());
}

main();
