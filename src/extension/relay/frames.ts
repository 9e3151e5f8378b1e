import { isElement } from './dom.ts';

export interface FrameEvents {
  /** A frame that the browser gives no script of its own, such as an editor's `about:blank`. */
  blank(view: Window): void;
  /** The user has gone into a frame from another origin. */
  foreign(origin: string): void;
}

/** Finds the frames that the user may type in: as each loads, and when the focus moves into one. */
export function watchFrames(view: Window, events: FrameEvents): void {
  const visit = (frame: unknown, hasFocus = false) => {
    if (!isElement(frame) || frame.localName !== 'iframe') return;
    const { contentDocument: inner, src } = frame as HTMLIFrameElement;
    const isWeb = /^https?:/.test(src) && !frame.hasAttribute('srcdoc');
    if (inner?.defaultView && !isWeb) events.blank(inner.defaultView);
    else if (!inner && isWeb && hasFocus) events.foreign(new URL(src).origin);
  };
  const visitFocused = () => {
    let focused = view.document.activeElement;
    while (focused?.shadowRoot?.activeElement) focused = focused.shadowRoot.activeElement;
    visit(focused, true);
  };
  view.document.addEventListener('load', ({ target }) => visit(target), true);
  view.addEventListener('blur', () => setTimeout(visitFocused));
  for (const frame of view.document.querySelectorAll('iframe')) visit(frame);
}
