// The baseline file, which `flakebook baseline` writes.
import { readFileSync } from "node:fs";

/** When to stop drawing a test. Each list is indexed by the draws of the other kind. */
export interface Boundaries {
  says: string;
  points: number;
  red: number[];
  green: number[];
  thorough: number[];
}
export type Side = "accepted" | "now";
export type TestLine = Record<Side, string> & { note?: string };
export interface Part {
  models?: string[];
  suite: { extra_calls: number } & Record<Side, [plain: number, thorough: number]>;
  tests: Record<string, TestLine>;
}
export interface Baseline extends Part {
  max_calls: number;
  main_branches: string[];
  stale_after: string;
  jobs: Record<string, Part>;
  rules: Record<string, Boundaries>;
}

export const NEW = "new";

export function readBaseline(path: string): Baseline {
  try {
    const file = JSON.parse(readFileSync(path, "utf8").replace(/^\uFEFF/, ""));
    checkBaseline(file);
    return file;
  } catch (error: any) {
    const why = error.code === "ENOENT" ? "there is no such file" : error.message;
    throw new Error(`${path} cannot be read as a baseline: ${why}`);
  }
}

/** Whatever the gate will look up must be there: a gap could otherwise read as a pass. */
function checkBaseline(file: any): void {
  const need = (holds: unknown, field: string) => {
    if (!holds) throw new Error(`${field} is missing or damaged`);
  };
  const isMap = (value: any) => value?.constructor === Object;
  const isText = (value: any) => typeof value === "string";
  const isCount = (value: any) => Number.isInteger(value) && value >= 0;
  const listOf = (value: any, each: (item: any) => boolean) =>
    Array.isArray(value) && value.every(each);

  need(file?.flakebook_baseline !== undefined, "flakebook_baseline");
  if (file.flakebook_baseline !== 1) {
    const version = JSON.stringify(file.flakebook_baseline).slice(0, 20);
    throw new Error(`its version is ${version}, and this gate reads version 1`);
  }
  need(isCount(file.max_calls) && file.max_calls > 0, "max_calls");
  need(listOf(file.main_branches, isText), "main_branches");
  need(/^\d{4}-\d\d-\d\d$/.test(file.stale_after), "stale_after");
  need(isMap(file.jobs), "jobs");
  need(isMap(file.rules) && file.rules[NEW], "rules");
  for (const [name, rule] of Object.entries<any>(file.rules)) {
    const edges = [rule?.red, rule?.green, rule?.thorough].every((at) => listOf(at, isCount));
    const whole = edges && isText(rule.says) && isCount(rule.points);
    need(whole, `the rule "${name}"`);
    const needsNoPass = [...rule.green, ...rule.thorough].includes(0) || rule.red[0] > file.max_calls;
    if (needsNoPass) throw new Error(`the rule "${name}" would pass a test that never passed`);
  }
  for (const part of [file, ...Object.values<any>(file.jobs)]) {
    const allowances = [part?.suite?.accepted, part?.suite?.now];
    const pairs = allowances.every((pair) => listOf(pair, isCount) && pair.length === 2);
    need(pairs && isCount(part.suite.extra_calls), "suite");
    need(listOf(part.models ?? [], isText), "models");
    need(isMap(part.tests), "tests");
    for (const [id, line] of Object.entries<any>(part.tests)) {
      const known = [line?.accepted, line?.now].every((name) => Object.hasOwn(file.rules, name));
      need(known, `the rule of ${id}`);
    }
  }
}
