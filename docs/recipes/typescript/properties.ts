// Checks on what a reply must be like, whatever its wording. Needs only Vitest 3.2+.
// Each check throws with the reason, and returns whatever it parsed.
import { assert, type TestContext } from "vitest";

/** Structure: JSON, bare or fenced. Be no more lenient than your product's parser. */
export function asJson(reply: string): unknown {
  const fenced = /^```(?:json)?(.*)```$/s.exec(reply.trim());
  try {
    return JSON.parse(fenced?.[1] ?? reply);
  } catch {
    assert.fail(`not JSON: ${reply}`);
  }
}

type Types = { string: string; number: number; boolean: boolean };
export type Shape = Record<string, keyof Types>;

/** Schema: these fields with these types, and no others. For nested data, use Zod. */
export function fits<S extends Shape>(value: unknown, shape: S) {
  assert(value && typeof value === "object", `not an object: ${JSON.stringify(value)}`);
  const types = Object.entries(value).map(([name, field]) => [name, typeof field]);
  assert.deepEqual(Object.fromEntries(types), shape, "does not fit the schema");
  return value as { [Name in keyof S]: Types[S[Name]] };
}

/** Closed set: the reply names exactly one of the labels, as a whole word. */
export function oneOf(reply: string, labels: string[]): string {
  const named: string[] = [];
  let rest = reply;
  // The longest first, so that "not spam" is not also "spam".
  for (const label of [...labels].sort((a, b) => b.length - a.length)) {
    const literal = label.replace(/\W/g, "\\$&");
    const pieces = rest.split(new RegExp(`(?<!\\w)${literal}(?!\\w)`, "i"));
    if (pieces.length > 1) named.push(label);
    rest = pieces.join("\n");
  }
  assert(named.length === 1, `names ${named.length} of the labels: ${reply}`);
  return named[0]!;
}

/** Bounds, on a field or on a length. */
export function within(value: unknown, { low, high }: { low: number; high: number }) {
  assert(typeof value === "number", `not a number: ${JSON.stringify(value)}`);
  assert(low <= value && value <= high, `${value} is outside ${low} to ${high}`);
}

/** Grounding: it cites something, as [S1] or [S1, S2], and only what it was given. */
export function cites(reply: string, ids: string[]): string[] {
  const groups = [...reply.matchAll(/\[([^[\]]+)\]/g)];
  const cited = groups.flatMap((group) => group[1]!.split(",").map((id) => id.trim()));
  assert(cited.length > 0, `cites nothing: ${reply}`);
  const unknown = cited.filter((id) => !ids.includes(id));
  assert(unknown.length === 0, `cites unknown sources: ${unknown}`);
  return [...new Set(cited)];
}

/** Grounding: it cites retrieved passages, which hold its numbers and its quotes. */
export function grounded(reply: string, passages: Record<string, string>): string[] {
  const cited = cites(reply, Object.keys(passages));
  const sources = cited.map((id) => passages[id]!);
  // The 2 of [S2], of "S2 says" or of a list's "2." is not a claim.
  const claims = reply.replace(/\[[^[\]]+\]/g, " ");
  const figures = claims
    .replace(/^ *\d\d?[.)] /gm, "")
    .replace(/\p{L}[\w-]*/gu, (word) => (cited.includes(word) ? " " : word));
  const number = /\d+(?:,\d{3}(?!\d))*(?:\.\d+)?|(?<![\w.])\.\d+/g;
  const numbers = (text: string) => (text.match(number) ?? []).map((n) => +n.replaceAll(",", ""));
  const invented = numbers(figures).filter((n) => !sources.flatMap(numbers).includes(n));
  assert(invented.length === 0, `numbers not in the input: ${invented}`);
  const words = (text: string) =>
    ` ${(text.toLowerCase().match(/[\p{L}\p{N}_]+/gu) ?? []).join(" ")} `;
  // In double quotation marks, or in single ones that are not apostrophes.
  for (const match of claims.matchAll(/["“]([^"“”]+)["”]|(?<!\w)['‘](\w.*?)['’](?!\w)/g)) {
    const quote = match[1] ?? match[2];
    const found = sources.some((source) => words(source).includes(words(quote!)));
    assert(found, `quote not in a cited passage: ${quote}`);
  }
  return cited;
}

/** Forbidden content. */
export function freeOf(reply: string, ...patterns: RegExp[]) {
  const found = patterns.flatMap((pattern) => reply.match(pattern)?.[0] ?? []);
  assert(found.length === 0, `forbidden content: ${found}`);
}

/** Tool-call shape. `tools` maps each name to the shape of its arguments. */
export function callsTool(name: unknown, args: unknown, tools: Record<string, Shape>) {
  assert(typeof name === "string" && Object.hasOwn(tools, name), `no such tool: ${name}`);
  fits(args, tools[name]!);
}

/** Metamorphic: two inputs that mean the same get the same answer. */
export async function agrees(answer: (input: string) => unknown, a: string, b: string) {
  assert.deepEqual(await answer(a), await answer(b), `"${a}" and "${b}" disagree`);
}

/**
 * A judge's threshold. It puts the score and its outcome into the JUnit report, so make
 * it the test's last line, and don't combine it with retries, a vote or a quarantine.
 */
export async function reaches(context: TestContext, score: number, atLeast: number) {
  if (!Number.isFinite(score)) throw new TypeError("the judge gave no grade");
  const problem = score < atLeast ? `score ${score} is under ${atLeast}` : undefined;
  const outcome = problem ? "failed" : "passed";
  const message = problem && `AssertionError: ${problem}`;
  const draw = { v: 1, trial: 1, attempt: 1, outcome, message, score };
  await context.annotate(JSON.stringify(draw), "flakebook.draw");
  assert(!problem, problem);
}
