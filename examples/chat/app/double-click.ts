/**
 * A click can remove what it hit, and a neighbour's Delete then slides under the pointer. So the second click of
 * a double click counts only on the control that took the first.
 */
export function guardDoubleClicks(): void {
  let first: Element | null = null;
  addEventListener(
    'click',
    (event) => {
      const control = event.target instanceof Element ? event.target.closest('button, a') : null;
      if (event.detail <= 1) {
        first = control;
      } else if (control && control !== first) {
        event.preventDefault();
        event.stopPropagation();
      }
    },
    { capture: true },
  );
}
