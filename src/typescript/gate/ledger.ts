// What the workers of one run share, as files in a folder: the cap, and an outage.
import { existsSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const OUTAGE_TESTS = 3;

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
        writeFileSync(join(this.folder, `call-${this.taken++}`), "", { flag: "wx" });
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
    if (!unanswered) return rmSync(streak, { force: true });
    writeFileSync(streak, "x", { flag: "a" });
    if (statSync(streak).size >= OUTAGE_TESTS) writeFileSync(join(this.folder, "outage"), "");
  }

  get outage(): boolean {
    return existsSync(join(this.folder, "outage"));
  }
}
