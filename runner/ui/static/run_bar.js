// Starts runs, and shows the progress of the current one on every screen.

import { post } from "./api.js";
import { button, commandLine, refill, statusCount, withProperties } from "./elements.js";

/** Runs these `cases` of these `specs`, each a spec and an id. With no cases it runs whole specs, and with no specs all. */
export const startRun = (specs = null, cases = []) => post("run", { device: byId("device").value, specs, cases });

export function showRun(run) {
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
    run.message && make("p", "message", ...withCode(run.message)),
  );
}
