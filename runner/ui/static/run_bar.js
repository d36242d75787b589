// Starts runs, and shows the progress of the current one on every screen.

import { post } from "./api.js";
import { button, commandLine, refill, statusCount, withProperties } from "./elements.js";

const SLOW = "This case is taking long. If its kernel hangs, it fails after some minutes and the run goes on. To wait less, add the key `timeout` to its launch in the editor.";

/** Runs these `cases` of these `specs`, each a spec and an id. With no cases it runs whole specs, and with no specs all. */
export const startRun = (specs = null, cases = []) => post("run", { device: byId("device").value, specs, cases });

let awaited = null;

/** Whether the current run has still to give a result for this case. */
export function isAwaited({ spec, id, status, ended }) {
  if (!awaited || ended >= awaited.started || (status === "error" && !ended)) return false;
  return awaited.cases.size ? awaited.cases.has(JSON.stringify([spec, id])) : !awaited.specs.size || awaited.specs.has(spec);
}

export function showRun(run) {
  awaited = run && !run.ended && { started: run.started, specs: new Set(run.specs), cases: new Set(run.cases.map((each) => JSON.stringify(each))) };
  const bar = byId("run");
  bar.hidden = !run;
  if (!run) return;
  const done = Object.values(run.counts).reduce((sum, count) => sum + count, 0);
  const counts = Object.entries(run.counts).map(([status, count]) => make("b", `count ${status}`, statusCount(count, status)));
  const ending = `${run.is_stopped ? "Stopped after" : "Finished in"} ${duration(run.ended - run.started)}`;
  const running = run.total ? `Running: ${grouped(done)} of ${grouped(run.total)} done` : "Starting";
  const progress = withProperties(make("progress"), { ariaLabel: "Progress", ...(done && { max: run.total, value: done }) });
  refill(
    bar,
    withProperties(make("span", "", run.ended ? ending : running), { title: run.device }),
    !run.ended && progress,
    !run.ended && button("Stop", () => post("stop"), "danger", { disabled: run.is_stopped }),
    ...counts,
    commandLine(run.command),
    run.is_slow && make("p", "hint faint", ...withCode(SLOW)),
    run.message && make("p", "message", ...withCode(run.message)),
  );
}
