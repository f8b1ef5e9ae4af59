import { computed } from "@preact/signals";
import { useMemo } from "preact/hooks";
import type { Finding } from "./findings";
import { useStore } from "./store";

/** One variable's finding. A finding on another does not draw its user anew. */
export function useFinding(key: string): Finding | undefined {
  const { now } = useStore();
  return useMemo(() => computed(() => now.findings.value.get(key)), [now, key]).value;
}
