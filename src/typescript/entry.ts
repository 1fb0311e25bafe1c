// What a quarantine needs, and what it does not excuse.
import type { Thrown } from "./records.js";

export interface Entry {
  reason: string;
  owner: string;
  /** The last day of the quarantine, in UTC, as YYYY-MM-DD. */
  until: string;
  ticket?: string;
}

const TODAY = new Date().toISOString().slice(0, 10); // taken before a test can fake it

/** The entry in one line. Throws if it is incomplete or has expired. */
export function checkEntry({ reason, owner, until, ticket, ...unknown }: Entry): string {
  for (const name in unknown) throw new Error(`quarantine has no field "${name}"`);
  for (const [name, value] of Object.entries({ reason, owner, until })) {
    if (!value?.trim?.()) throw new Error(`quarantine needs ${name}, as a string`);
  }
  if (new Date(until).toJSON()?.slice(0, 10) !== until) {
    throw new Error(`until must be YYYY-MM-DD, not "${until}"`);
  }
  const label = `${reason} (${owner}, until ${until}${ticket ? `, ${ticket}` : ""})`;
  if (until >= TODAY) return label;
  throw new Error(`quarantine expired: ${label}. Fix, release or renew it`);
}

/** Whether `quarantine` threw this about its own arguments, in this or an older copy. */
export function isEntryMistake({ message }: Thrown): boolean {
  return /^(quarantine (expired:|needs|has no field)|until must be YYYY|Call quarantine)/.test(message);
}

export function isBrokenImport(error: Thrown): boolean {
  return /^(Cannot find (module|package)|Failed to load url)/.test(error.message);
}
