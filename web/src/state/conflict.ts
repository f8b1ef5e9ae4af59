/**
 * A smallest set of `items` that `clash`, given that all of them do: leaving out any one of the set ends the
 * clash. It is QuickXplain (Junker, 2004), which asks about k log n times for a set of k.
 */
export async function smallestClash<T>(items: T[], clash: (some: T[]) => Promise<boolean>): Promise<T[]> {
  async function search(kept: T[], hasGrown: boolean, open: T[]): Promise<T[]> {
    if (hasGrown && (await clash(kept))) return [];
    if (open.length <= 1) return open;
    const first = open.slice(0, open.length >> 1);
    const ofSecond = await search([...kept, ...first], true, open.slice(first.length));
    const ofFirst = await search([...kept, ...ofSecond], ofSecond.length > 0, first);
    return [...ofFirst, ...ofSecond];
  }
  return search([], false, items);
}
