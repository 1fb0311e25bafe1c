// Put a response's tokens on the draw's record, so that flakebook can say what each test
// costs. Needs Vitest 3.2 or later, and the JUnit reporter.
//
//   test("refund is billing", async ({ task }) => {
//     const reply = recordUsage(task, await client.responses.create(...));
import { addUsage, type Usage } from "../usage.js";
import { recordTheEnd } from "./ending.js";
import { recorderOf, type Task } from "./task.js";

export { type Usage };

export function recordUsage<T>(task: Task, response: T, given?: Usage): T {
  if (!task?.context) throw new Error("Call recordUsage(task, response) with the test's own `task`");
  recordTheEnd(task);
  addUsage(recorderOf(task).cursor, response, given);
  return response;
}
