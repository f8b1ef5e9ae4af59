import { sentence } from "../wording";
import type { Routes } from "./messages";

/** Whatever answers the page's requests. */
export interface Backend {
  form: "served" | "widget" | "standing";
  /** What a reader must know about all of its answers. */
  notes: string[];
  call<R extends keyof Routes>(route: R, request: Routes[R][0], signal?: AbortSignal): Promise<Routes[R][1]>;
}

export class Refusal extends Error {
  constructor(
    override readonly cause: "invalid" | "impossible" | "costly" | "conflict" | "forbidden" | "failed",
    message: string,
  ) {
    // The builder's advice names a method to call, where the page has a field to fill in.
    super(sentence(message.replace("change it with `set_formula`", "change that formula first")));
  }
}

export function isRefusal(error: unknown, cause: Refusal["cause"]): boolean {
  return error instanceof Refusal && error.cause === cause;
}

export function decoded<T>(status: number, body: string): T {
  const content = JSON.parse(body);
  if (status !== 200) throw new Refusal(content.cause, content.message);
  return content;
}
