import { defineConfig } from "vitest/config";
import { quarantineList } from "./quarantine.js";

export default defineConfig({ plugins: [quarantineList({ maxTests: 10 })] });
