// What the workers of one run share, as files in a folder: the cap, and an outage.
import { join } from "node:path";

const OUTAGE_TESTS = 3;
const disk = realDisk();

/** Not imported, and taken now, so that no test's mock or spy stands in for it. */
function realDisk() {
  const { existsSync, rmSync, statSync, writeFileSync } = process.getBuiltinModule("node:fs");
  return { existsSync, rmSync, statSync, writeFileSync };
}

export class Ledger {
  private folder: string;
  private cap: number;
  private taken = 0;

  constructor(folder: string, cap: number) {
    this.folder = folder;
    this.cap = cap;
  }

  /** Each extra call is a file that only one worker can create. */
  takeCall(): boolean {
    while (this.taken < this.cap) {
      try {
        disk.writeFileSync(join(this.folder, `call-${this.taken++}`), "", { flag: "wx" });
        return true;
      } catch (error: any) {
        if (error.code !== "EEXIST") throw error;
      }
    }
    return false;
  }

  /** The streak is in a file too, since each test file may get a new process. */
  endTest(worker: string, unanswered: boolean): void {
    const streak = join(this.folder, `streak-${worker}`);
    if (!unanswered) return disk.rmSync(streak, { force: true });
    disk.writeFileSync(streak, "x", { flag: "a" });
    if (disk.statSync(streak).size < OUTAGE_TESTS) return;
    disk.writeFileSync(join(this.folder, "outage"), "");
  }

  get outage(): boolean {
    return disk.existsSync(join(this.folder, "outage"));
  }
}
