/** Stamps each change of a trace, so that one number says what a viewer has seen. */
export class Versions {
  latest = 0;

  next(): number {
    return ++this.latest;
  }
}
