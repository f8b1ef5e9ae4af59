import { useLayoutEffect, useState } from "preact/hooks";
import { isRefusal } from "../backends/backend";
import type { Routes } from "../backends/messages";
import { useStore } from "./store";

export interface Pending<T> {
  /** The last answer, which is out of date while `busy`. */
  data: T | null;
  error: string | null;
  busy: boolean;
}

/** Asks again whenever the request changes, and cancels what nobody waits for. */
export function useRequest<R extends keyof Routes>(route: R, request: Routes[R][0]): Pending<Routes[R][1]> {
  const store = useStore();
  const text = JSON.stringify(request);
  const [last, setLast] = useState<{ text: string; data: Routes[R][1] | null; error: string | null }>();
  useLayoutEffect(() => {
    const running = new AbortController();
    const { signal } = running;
    store.backend.call(route, JSON.parse(text), signal).then(
      (data) => signal.aborted || setLast({ text, data, error: null }),
      (error) => {
        if (signal.aborted) return;
        if (isRefusal(error, "conflict")) store.editor.reopen();
        else setLast({ text, data: null, error: error.message });
      },
    );
    return () => running.abort();
  }, [store, route, text]);
  const busy = last?.text !== text;
  return { data: last?.data ?? null, error: busy ? null : (last?.error ?? null), busy };
}
