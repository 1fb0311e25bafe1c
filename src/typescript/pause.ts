// Waiting that a test's fake timers cannot stop.

const { setTimeout: realTimeout } = globalThis; // taken now, before a test can fake it

export function pause(ms: number): Promise<void> {
  return new Promise((wake) => realTimeout(wake, ms));
}
