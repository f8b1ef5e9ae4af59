import { type Backend, decoded } from "./backend";

interface Reply {
  id: string;
  status: number;
  body: string;
}

/** The part of anywidget's model that is used. */
export interface WidgetModel {
  send(message: object): void;
  on(event: "msg:custom", listener: (reply: Reply) => void): void;
}

export function widget(model: WidgetModel): Backend {
  const waiting = new Map<string, (reply: Reply) => void>();
  const view = Math.random(); // every view of the widget hears every reply
  let count = 0;
  model.on("msg:custom", (reply) => waiting.get(reply.id)?.(reply));
  return {
    form: "widget",
    notes: [],
    async call(route, request, signal) {
      const id = `${view} ${count++}`;
      const reply = await new Promise<Reply>((resolve, reject) => {
        waiting.set(id, resolve);
        signal?.addEventListener("abort", () => {
          if (waiting.has(id)) model.send({ id });
          reject(signal.reason);
        });
        model.send({ id, route, body: JSON.stringify(request) });
      }).finally(() => waiting.delete(id));
      return decoded(reply.status, reply.body);
    },
  };
}
