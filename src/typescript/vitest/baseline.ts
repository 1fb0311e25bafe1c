// Judge each test against what it does on main. Needs Vitest 3.2 and Node 20.16 or later,
// and no change to your tests. Name this file in vitest.config.ts:
//
//   test: { globalSetup: "./baseline.ts" }
//
// It does nothing until FLAKEBOOK_BASELINE names a file made by `flakebook baseline`.
// FLAKEBOOK_THOROUGH=1 does not stop at a first pass. The exit code is 1 for red and 3
// for "could not tell". Every draw is written to the JUnit report.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { RunnerTask } from "vitest";
import type { TestProject } from "vitest/node";
import { conclude, type RunSeen } from "../gate/conclusion.js";
import { Ledger } from "../gate/ledger.js";
import { noAnswerFrom, outageIn } from "../gate/policy.js";
import { readTerms, type Terms } from "../gate/terms.js";
import type { Thrown } from "../records.js";
import { isUndecidedVote } from "../vote.js";
import { BRIEF, gateThisFile, type Brief, type GateMeta } from "./gated.js";
import { idsOf, type Place } from "./ids.js";

/** Vitest calls this for the root config, and for each project that names or inherits it. */
export default async function setup(project: TestProject) {
  const { vitest } = project;
  const run = Symbol.for(BRIEF);
  const shared: { terms: Terms; folder: string } | undefined = (vitest as any)[run];
  const terms = shared?.terms ?? readTerms();
  if (!terms) return undefined;
  if (vitest.config.watch) throw new Error("The gate judges one run: use `vitest run`");
  const folder = shared?.folder ?? mkdtempSync(join(tmpdir(), "flakebook-"));
  Object.assign(vitest, { [run]: { terms, folder } });

  const self = fileURLToPath(import.meta.url).replaceAll("\\", "/");
  const places = await placesOf(vitest.projects);
  for (const each of project === vitest.getRootProject() ? vitest.projects : [project]) {
    if (each.config.browser?.enabled || each.config.setupFiles.includes(self)) continue;
    each.config.setupFiles = [self, ...each.config.setupFiles];
    each.provide(BRIEF as never, { terms, folder, places: places.get(each)! } satisfies Brief as never);
  }
  if (shared) return undefined;

  return () => {
    const { outage } = new Ledger(folder, terms.extraCalls);
    rmSync(folder, { recursive: true, force: true });
    const ignored = vitest.config.dangerouslyIgnoreUnhandledErrors;
    const failedOtherwise = !ignored && vitest.state.getUnhandledErrors().length > 0;
    const seen: RunSeen = { findings: [], failedOtherwise, outage, skipped: 0, lacking: 0 };
    const known = (id: string) => Object.hasOwn(terms.tests, id);
    const placed = Object.assign({}, ...places.values());
    for (const file of vitest.state.getFiles()) {
      gather(file, seen);
      if (vitest.config.testNamePattern) continue; // `-t` shows the tests that it leaves out as skips
      for (const [task, id] of idsOf(file, placed[file.filepath] ?? { index: 0, of: 1 }, known)) {
        seen.lacking += Number(known(id) && isSkip(task));
      }
    }
    const { code, text } = conclude(seen, terms);
    console.error(text); // stdout may be a report
    if (code) process.exitCode = code;
  };
}

/** For each project, the test files that share their base name with another. */
async function placesOf(projects: TestProject[]) {
  const places = new Map(projects.map((project) => [project, {} as Record<string, Place>]));
  const byName = new Map<string, Array<{ project: TestProject; path: string }>>();
  for (const project of projects) {
    for (const path of (await project.globTestFiles()).testFiles) {
      byName.set(basename(path), [...(byName.get(basename(path)) ?? []), { project, path }]);
    }
  }
  for (const files of [...byName.values()].filter(({ length }) => length > 1)) {
    files.sort((a, b) => Number(a.path > b.path) - Number(a.path < b.path));
    files.forEach(({ project, path }, index) => {
      places.get(project)![path] = { index, of: files.length };
    });
  }
  return places;
}

function isSkip(task: Readonly<RunnerTask>): boolean {
  const judged = (task.meta as GateMeta).flakebook?.verdict;
  return task.type === "test" && !judged && (task.result?.state ?? task.mode) === "skip";
}

function gather(task: RunnerTask, seen: RunSeen): void {
  const finding = (task.meta as GateMeta).flakebook;
  const errors: Thrown[] = task.result?.state === "fail" ? (task.result.errors ?? []) : [];
  const ours = ({ name }: Thrown) => name === "GateError" || name === "NoVerdict";
  const provider = (error: Thrown) =>
    (error.name !== "VoteError" || isUndecidedVote(error)) && outageIn(error);
  const others = errors.filter((error) => !ours(error));
  if (finding?.verdict) seen.findings.push(finding);
  else if (isSkip(task)) seen.skipped++;
  if (others.length && others.every(provider)) {
    const line = `could not tell, ${noAnswerFrom(outageIn(others[0]!)!)}`;
    seen.findings.push({ id: task.name, verdict: "no verdict", line, points: 0 });
  } else if (others.length) seen.failedOtherwise = true;
  if (task.type === "suite") task.tasks.forEach((child) => gather(child, seen));
}

// `setup` also makes this a set-up file of every worker. Only there can "vitest" be imported.
if ("__vitest_worker__" in globalThis) await gateThisFile(await import("vitest"));
