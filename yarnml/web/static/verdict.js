// What is read first: the job's state, and why it is so.

import { byId, h, pill, show } from "./dom.js";
import { duration, hasEnded, lastLine, moment, number, sentence, took } from "./format.js";
import { logLink } from "./logs.js";

const LINKS = { tensorboard: "TensorBoard", page: "Live page", yarn: "YARN" };

export function showHeading({ status, now, is_live }) {
  document.title = `${status.state.toLowerCase()} · ${status.name}`;
  const facts = [
    ["Id", status.id],
    ["User", status.user],
    ["Queue", status.queue.replace(/^root\./, "")],
    ["Tags", status.tags.join(", ")],
    ["Submitted", moment(status.submitted_at)],
    [hasEnded(status) ? "Took" : "Elapsed", took(status, now)],
    ["GPU time", status.gpu_seconds > 0 && duration(status.gpu_seconds)],
    ["Step", status.step !== null && number(status.step)],
    ["Checkpoint", status.checkpoint !== null && `step ${number(status.checkpoint)}`],
    ...Object.entries(status.sizes).map(([role, size]) => [role, `${size.instances} of ${size.wanted} wanted`]),
  ];
  const hasProgress = status.progress !== null && !hasEnded(status);
  const progress = hasProgress && [h("progress", { value: status.progress }), `${Math.floor(100 * status.progress)}%`];
  show(
    byId("heading"),
    h(
      "div.title",
      !is_live && h("a.back", { href: "../" }, "Jobs"),
      h("h1", status.name),
      pill(status.state),
      h("span.progress.quiet", progress),
      h("span.options", links(status, is_live)),
    ),
    h("dl.facts", facts.map(([name, value]) => value && h("div", h("dt", name), h("dd", value)))),
  );
}

function links(status, isLive) {
  // A master knows neither the proxy's address nor the ResourceManager's, but this page came from the one.
  const own = isLive && { yarn: `/cluster/app/${status.id}`, page: null, ...(hasEnded(status) && { tensorboard: null }) };
  const urls = { ...status.links, ...own };
  const isUsable = (url) => /^(https?:\/)?\//.test(url) || (isLive && url === "tensorboard/");
  const known = Object.keys(LINKS).filter((name) => isUsable(urls[name]));
  return known.map((name) => h("a.button", { href: urls[name] }, LINKS[name]));
}

export function showVerdict({ status }, diagnostics) {
  const notice = (kind, title, ...content) => h(`div.notice.${kind}`, h("strong", title), " ", content);
  const outputs = Object.entries(status.outputs).map(([name, url]) => h("div", `${name}: `, h("code", url)));
  const restart = status.restarts.at(-1);
  show(
    byId("verdict"),
    diagnostics && h(`pre.notice.${status.state === "SUCCEEDED" ? "good" : "bad"}`, diagnostics),
    status.cause && failure(status),
    status.stopped && hasEnded(status) && notice("", "Stopped", "Its owner asked it to stop."),
    outputs.length > 0 && notice("good", "Outputs", outputs),
    !hasEnded(status) && Object.entries(status.services).map(([role, service]) => notice("", `Service ${role}`, service.replicas.map(replica))),
    status.waiting && notice("", "Now", sentence(status.waiting)),
    restart && notice("warning", "Restarted", restartInWords(restart, status.restarts.length)),
    status.warnings.map((warning) => notice("warning", "Warning", warning)),
    status.advice.map((advice) => notice("advice", "Advice", advice.message)),
  );
}

function replica({ task, url, healthy, version }) {
  const facts = [healthy ? "healthy" : "not healthy", version && `version ${version}`].filter(Boolean).join(", ");
  return h("div", `${task}: `, url && [h("code", url), " "], facts);
}

function failure({ cause, state }) {
  const tasksByStack = new Map();
  for (const [task, stack] of Object.entries(cause.stacks)) tasksByStack.set(stack, [...(tasksByStack.get(stack) ?? []), task]);
  const oddOnesFirst = [...tasksByStack].sort(([, a], [, b]) => a.length - b.length);
  const some = (tasks) => tasks.slice(0, 8).join(", ") + (tasks.length > 8 ? ` and ${tasks.length - 8} more` : "");
  return h(
    "div.notice.bad",
    h("strong", `${state === "KILLED" ? "Killed" : "Failed"}: ${sentence(cause.message)}`),
    cause.task && [" ", h("a", { href: logLink({ task: cause.task, stream: "stderr" }) }, `Log of ${cause.task}`)],
    cause.log_tail && h("div.tail", h("pre", cause.log_tail)),
    oddOnesFirst.map(([stack, tasks]) => h("details", h("summary", `Stack of ${some(tasks)}`), h("pre", stack))),
    cause.hint && h("div", cause.hint),
  );
}

function restartInWords({ at, cause }, count) {
  const log = cause.task && h("a", { href: logLink({ task: cause.task, stream: "stderr" }) }, "Its log");
  const error = cause.log_tail && [h("code", lastLine(cause.log_tail).slice(0, 200)), " "];
  return [`${moment(at)}: ${sentence(cause.message)} `, error, log, count > 1 && " The timeline has the earlier ones."];
}
