/** What the side panels' rankings share. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useStore } from "../state/store";
import type { Pending } from "../state/useRequest";
import { sentence } from "../wording";

/** A variable's name, which brings it into view. */
export function Link({
  to,
  selects = false,
  children,
}: {
  to: string;
  selects?: boolean;
  children?: string;
}) {
  const store = useStore();
  return (
    <button type="button" class="link" onClick={() => store.show(to, selects)}>
      <bdi>{children ?? store.title(to)}</bdi>
    </button>
  );
}

/** The first of a long list, and the rest on request. */
export function Ranking({ most = 8, children }: { most?: number; children: ComponentChildren[] }) {
  const [shown, setShown] = useState(most);
  const left = children.length - shown;
  return (
    <>
      <ol class="ranking">{children.slice(0, shown)}</ol>
      {left > 0 && (
        <button type="button" class="link more" onClick={() => setShown(shown + 100)}>
          Show {left > 100 ? `100 of ${left.toLocaleString("en")}` : left} more
        </button>
      )}
    </>
  );
}

/** A thin bar between two shares of its track, with a tick at `mark`. */
export function Bar({ from = 0, to, mark }: { from?: number; to: number; mark?: number }) {
  const style = { left: `${100 * Math.min(from, to)}%`, width: `${100 * Math.abs(to - from)}%` };
  return (
    <span class="track">
      <span class="span" style={style} />
      {mark !== undefined && <span class="mark" style={{ left: `${100 * mark}%` }} />}
    </span>
  );
}

export function Notes({ texts }: { texts: string[] }) {
  return (
    <>
      {texts.map((text) => (
        <p key={text} class="note">
          {sentence(text)}
        </p>
      ))}
    </>
  );
}

interface AwaitedProps<T> {
  pending: Pending<T>;
  children: (data: T) => ComponentChildren;
}

/** An answer that may be on its way, or refused. */
export function Awaited<T extends { warnings: string[] }>({ pending, children }: AwaitedProps<T>) {
  const { data, error, busy } = pending;
  if (error) return <p class="hint">{error}</p>;
  return (
    <div class="awaited" aria-busy={busy}>
      {data ? children(data) : <p class="hint">Working…</p>}
      <Notes texts={data?.warnings ?? []} />
    </div>
  );
}
