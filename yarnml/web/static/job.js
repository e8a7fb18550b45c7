// A job's page.

import { Charts, byRank, colour, grouped } from "./charts.js";
import { byId, h, onClick, show } from "./dom.js";
import { get, repeat, tell } from "./fetching.js";
import { hasEnded, roleOf, seconds } from "./format.js";
import { hideLogs, showLogs } from "./logs.js";
import { yamlOf } from "./spec.js";
import { matches } from "./table.js";
import { showTasks } from "./tasks.js";
import { showTimeline } from "./timeline.js";
import { showTrials, withEarlierTrials } from "./trials.js";
import { showHeading, showVerdict } from "./verdict.js";

const JOB_MS = 1500;
const SERIES_MS = 3000;
const FIRST_CHARTS = 6; // so that the tasks stay in reach
const TABS = ["overview", "logs", "spec"];
const ASKED = { memory: "memory_mib", cpu: "vcores" };

const reported = new Charts(byId("reported"), byId("chart-options"));
const sampled = new Charts(byId("sampled"));
let job;
let metrics = []; // a chart for each reported name
let showsAllMetrics = false;

function showTab() {
  const [wanted, query] = location.hash.slice(1).split("?");
  const tab = TABS.includes(wanted) ? wanted : TABS[0];
  document.body.dataset.tab = tab;
  for (const name of TABS) byId(`${name}-tab`).hidden = name !== tab;
  for (const link of byId("tabs").children) link.ariaCurrent = link.hash === `#${tab}` ? "page" : null;
  if (tab === "logs") showLogs(job, Object.fromEntries(new URLSearchParams(query)));
  else hideLogs();
}

function showJob(diagnostics) {
  showHeading(job);
  showVerdict(job, diagnostics);
  showTasks(job.status.tasks);
  showTrials(job);
  showTimeline(job);
  show(byId("spec-text"), Object.keys(job.spec).length ? yamlOf(job.spec) : "This job's record has no spec.");
  showTab();
}

/** Returns whether the server is still there. */
async function updateJob() {
  const latest = await get("job", job?.status.search && job.is_live ? { revision: job.revision } : {}).catch((error) => {
    if (error.isRefusal || !job?.is_live) throw error;
  });
  if (latest) {
    job = withEarlierTrials(latest, job);
    showJob();
  } else if (!hasEnded(job.status)) {
    await learnFromYarn();
  }
  const command = h("code", `yarnml ui ${job.status.id}`);
  if (job.is_live && hasEnded(job.status)) tell("This page has ended with the job. To open it again, logs and all: ", command);
  else tell();
  return Boolean(latest);
}

/** A page in a background tab may sleep through the master's last seconds. */
async function learnFromYarn() {
  const { app } = await get(`/ws/v1/cluster/apps/${job.status.id}`).catch(() => ({}));
  if (!["FINISHED", "FAILED", "KILLED"].includes(app?.state)) {
    throw new Error("The job's master does not answer, so what is below may be out of date.");
  }
  const ending = { state: app.finalStatus, finished_at: new Date(app.finishedTime).toISOString(), waiting: null };
  const tasks = job.status.tasks.map((task) => (hasEnded(task) ? task : { ...task, state: "ENDED" }));
  job = { ...job, status: { ...job.status, ...ending, tasks } };
  showJob(app.diagnostics);
}

async function updateCharts() {
  const { series, units } = await get("series");
  const owners = [...new Set([...series].sort(byRank).map((each) => each.owner))];
  const origin = seconds(job.status.submitted_at);
  const line = (each) => {
    const isMean = !each.owner.includes(":") && each.name !== `${each.owner}.size`;
    const label = isMean ? `${each.owner} mean` : each.owner;
    return { ...each, label, isMean, origin, colour: colour(owners.indexOf(each.owner)) };
  };
  const charts = grouped(series.sort(byRank).map(line), units);
  byId("no-metrics").hidden = charts.some(({ unit }) => !unit);
  byId("resources").hidden = !charts.some(({ unit }) => unit);
  const latestOf = ({ name, lines }) => job.status.tasks.find(({ task }) => task === lines[0].owner)?.metrics[name];
  metrics = charts.filter(({ unit }) => !unit).map((chart) => ({ ...chart, latest: latestOf(chart) }));
  showMetrics();
  sampled.update(charts.filter(({ unit }) => unit).map((chart) => ({ ...chart, limits: limitsOf(chart) })));
}

function showMetrics() {
  const found = metrics.filter(({ name }) => matches(byId("chart-filter").value, name));
  const toggle = h("button", { "data-all": String(!showsAllMetrics) }, showsAllMetrics ? "Show fewer" : `Show all ${found.length}`);
  byId("chart-filter").hidden = metrics.length <= FIRST_CHARTS;
  reported.update(showsAllMetrics ? found : found.slice(0, FIRST_CHARTS));
  show(byId("more-charts"), found.length > FIRST_CHARTS && toggle, found.length === 0 && metrics.length > 0 && "No metric fits the filter.");
}

/** What each role asked for, in the colour of its first line. */
function limitsOf({ name, lines }) {
  const limits = new Map();
  for (const { owner, colour } of lines) {
    const value = job.status.tasks.find(({ task }) => roleOf(task) === roleOf(owner))?.[ASKED[name]];
    if (value && !limits.has(value)) limits.set(value, { value, colour });
  }
  return [...limits.values()];
}

addEventListener("hashchange", () => job && showTab());
byId("chart-filter").addEventListener("input", showMetrics);
onClick(byId("more-charts"), "all", (all) => {
  showsAllMetrics = all === "true";
  showMetrics();
});
let chartsAreDue = 0;
repeat(JOB_MS, async () => {
  const isAnswered = await updateJob();
  const areChartsSeen = !document.hidden && !byId("overview-tab").hidden;
  if (isAnswered && (hasEnded(job.status) || (areChartsSeen && performance.now() >= chartsAreDue))) {
    chartsAreDue = performance.now() + SERIES_MS;
    await updateCharts();
  }
  return hasEnded(job.status);
});
