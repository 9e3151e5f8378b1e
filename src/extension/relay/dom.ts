/** Walks through shadow roots and frames. Their nodes may be of another realm, so nothing here uses `instanceof`. */
import { browser } from 'wxt/browser';

export const isElement = (node: unknown): node is HTMLElement => (node as Node | null)?.nodeType === 1;

/** Also a closed one, which a content script may enter. Firefox has a property for that, and Chromium a function. */
function shadowOf(element: HTMLElement): ShadowRoot | null | undefined {
  const { openOrClosedShadowRoot } = element as { openOrClosedShadowRoot?: ShadowRoot | null };
  return element.shadowRoot ?? openOrClosedShadowRoot ?? browser.dom?.openOrClosedShadowRoot(element);
}

function innerRoot(element: HTMLElement): Document | ShadowRoot | null | undefined {
  return (element as HTMLIFrameElement).contentDocument ?? shadowOf(element);
}

/** The element whose shadow root or frame `element` is in. */
function hostOf(element: Element): HTMLElement | undefined {
  const root = element.getRootNode() as { host?: Element; defaultView?: Window };
  return (root.host ?? root.defaultView?.frameElement ?? undefined) as HTMLElement | undefined;
}

/** `element` first, and then outwards. */
export function ancestors(element: HTMLElement): HTMLElement[] {
  const found = [];
  for (let each: HTMLElement | undefined = element; each; each = each.parentElement ?? hostOf(each))
    found.push(each);
  return found;
}

/** An event from inside a closed shadow root names only its host, so the way goes on by pointer or by focus. */
export function targetOf(event: Event): HTMLElement | undefined {
  const { clientX, clientY } = event as Partial<MouseEvent>;
  let target = event.composedPath().find(isElement);
  while (target && !target.shadowRoot && target.namespaceURI?.endsWith('xhtml')) {
    const root = shadowOf(target);
    const inner = clientX && clientY ? root?.elementFromPoint(clientX, clientY) : root?.activeElement;
    if (!isElement(inner) || inner.getRootNode() !== root) break;
    target = inner;
  }
  return target;
}

/** Selectors that lead to `element` again, from this script's own document. */
export function pathTo(element: HTMLElement): string[] {
  const name = element.getAttribute('name');
  const root = element.getRootNode() as ParentNode;
  const candidates = [
    element.id && `#${CSS.escape(element.id)}`,
    name && `${element.localName}[name="${CSS.escape(name)}"]`,
  ];
  const selector =
    candidates.find((each) => each && root.querySelector(each) === element) || placeOf(element);
  const host = root === document ? undefined : hostOf(element);
  return host ? [...pathTo(host), selector] : [selector];
}

function placeOf(element: Element): string {
  const { parentElement, parentNode, localName } = element;
  const index = [...(parentNode?.children ?? [])].indexOf(element) + 1;
  return `${parentElement ? `${placeOf(parentElement)} > ` : ''}${CSS.escape(localName)}:nth-child(${index})`;
}

export function follow(path: string[]): HTMLElement | undefined {
  let element: HTMLElement | null | undefined;
  for (const [index, selector] of path.entries())
    element = (index === 0 ? document : element && innerRoot(element))?.querySelector<HTMLElement>(selector);
  return element ?? undefined;
}
