/**
 * Notices when the user sends what they typed, however it then travels. It listens before the app does, so it reads
 * a field before the app empties it.
 */
import { randomId } from '../../protocol/names.ts';
import type { FromRelay, Part, Press } from '../messages.ts';
import { wordsNotIn } from '../rules/text.ts';
import { ancestors, pathTo, targetOf } from './dom.ts';
import { fieldOf, isDetail, isLine, isPassword, labelOf, mayKeep, noteSent, textOf } from './fields.ts';

const BUTTON =
  'button, [type=submit], [type=button], [type=image], [role=button], a:is([href="#"], :not([href]))';
/** These format the text, or open something. */
const NOT_A_SEND =
  '[role=toolbar], [aria-haspopup]:not([aria-haspopup=false]), [aria-pressed], [type=reset], [type=checkbox], [type=radio], [type=file], select, label:not(:has(button)), a[href]:not([href^="#"], [href^="javascript:"], [role=button])';
/** When to look whether the app has emptied the field. */
const LOOKS_MS = [30, 300, 2000];
/** One press is several events: a key or the pointer, a click and a submit. */
const SAME_PRESS_MS = 300;

export interface PressEvents {
  typed(): void;
  tell(message: FromRelay & { t: 'press' | 'pressed' | 'submit' | 'sign-in' }): void;
}

export class Presses {
  /** When the user last pressed anything. */
  gestureAt = 0;
  /** The field that was last typed in. */
  lastField: HTMLElement | undefined;
  readonly #events: PressEvents;
  /** Fields that hold typed text, and whether it has changed since their last press. */
  readonly #fields = new Map<HTMLElement, { isEdited: boolean }>();
  #last: { press: Press; text: string; at: number } | undefined;

  constructor(events: PressEvents) {
    this.#events = events;
  }

  get hasUnsentText(): boolean {
    return [...this.#fields].some(
      ([field, { isEdited }]) => isEdited && !isEmptied(field) && mayKeep(field, ''),
    );
  }

  /** Listening again to the same window changes nothing, unless `document.open()` has removed the listeners. */
  listen(view: Window): void {
    // Rich editors cancel `beforeinput` and `paste`, and then no `input` follows.
    for (const type of ['beforeinput', 'paste', 'input']) view.addEventListener(type, this.#onInput, true);
    view.addEventListener('keydown', this.#onKey, true);
    view.addEventListener('focusin', this.#onFocus, true);
    this.listenForButtons(view);
  }

  /** An editor in a frame may have its button in the page around it. */
  listenForButtons(view: Window): void {
    for (const type of ['pointerdown', 'click', 'submit']) view.addEventListener(type, this.#onButton, true);
  }

  /** Keeps what the user has typed in a field that is about to be overwritten. */
  rescue(field: HTMLElement): void {
    if (this.#fields.get(field)?.isEdited) this.#press(field, '', true);
  }

  readonly #onFocus = (event: Event): void => {
    const field = fieldOf(targetOf(event));
    // Asking is what makes it remembered.
    if (field) isPassword(field);
  };

  readonly #onInput = (event: Event): void => {
    const field = event.isTrusted && fieldOf(targetOf(event));
    // The Enter that sends may also be offered to the field as a line break.
    if (!field || /^insert(LineBreak|Paragraph)$/.test((event as InputEvent).inputType)) return;
    isPassword(field);
    // What is typed into an empty field is a new message, and replaces none.
    if (this.#last && event.type === 'beforeinput' && field === this.lastField && isEmptied(field))
      this.#last = undefined;
    this.#fields.set(field, { isEdited: true });
    this.lastField = field;
    this.#events.typed();
  };

  readonly #onKey = (event: KeyboardEvent): void => {
    const { key, isTrusted, isComposing, ctrlKey, metaKey, shiftKey } = event;
    const isShortcut = (ctrlKey || metaKey) && (key === 'Enter' || key === 's');
    if (!isTrusted || isComposing || (key !== 'Enter' && key !== 'Escape' && !isShortcut)) return;
    this.gestureAt = Date.now();
    const field = key === 'Escape' || shiftKey ? undefined : fieldOf(targetOf(event));
    const before = field?.innerHTML + (field ? textOf(field) : '');
    const press = field && this.#press(field, '', isShortcut || isLine(field));
    if (!field || !press || press.isSure) return;
    // In a text area or an editor, Enter sends if the app keeps it from making a new line.
    const released = new Promise((resolve) =>
      event.view?.addEventListener('keyup', resolve, { capture: true, once: true }),
    );
    const tell = (as: 'sure' | 'void') => this.#events.tell({ t: 'pressed', id: press.id, as });
    setTimeout(() => {
      const text = textOf(field);
      if (text.trim() === '') return;
      const isKept = event.defaultPrevented && field.innerHTML + text === before;
      if (isKept && field.matches(':focus-within, :disabled')) return tell('sure');
      // Some apps send as the key comes up.
      void released.then(() => setTimeout(() => isEmptied(field) || tell('void'), LOOKS_MS[0]));
    }, LOOKS_MS[0]);
  };

  readonly #onButton = (event: Event): void => {
    const target = event.isTrusted && ((event as SubmitEvent).submitter ?? targetOf(event));
    if (!target) return;
    const isSubmit = event.type === 'submit';
    if (!isSubmit) this.gestureAt = Date.now();
    else if (this.#fields.size === 0 && !(event.target as Element).querySelector('[type=password]'))
      this.#events.tell({ t: 'submit' });
    if (this.#fields.size === 0 || fieldOf(target)) return;
    const around = ancestors(target);
    const button = around.find((each) => each.matches(BUTTON));
    if (!isSubmit && around.some((each) => each.matches(NOT_A_SEND))) {
      // It still counts if the app then empties the field.
      if (button) this.#press(target, '', false);
      return;
    }
    const label = button && (button.ariaLabel ?? (button.textContent || button.getAttribute('value')));
    this.#press(target, label?.trim().slice(0, 60) ?? '', isSubmit || (!!button && event.type === 'click'));
  };

  #press(target: HTMLElement, label: string, isSure: boolean): Press | undefined {
    for (const field of this.#fields.keys()) if (isEmptied(field)) this.#fields.delete(field);
    const typed = this.#fieldsAround(target);
    if (isSure && typed.some(isPassword)) this.#events.tell({ t: 'sign-in' });
    const fields = typed.filter((field) => mayKeep(field, textOf(field)));
    const parts = partsOf(fields);
    const text = parts.map((part) => part.text).join('\n');
    const last = this.#last;
    const isEdited = fields.some((field) => this.#fields.get(field)?.isEdited);
    // Such as a name that stays in its field after the comment has gone.
    if (fields.length === 0 || (!isEdited && text !== last?.text)) return undefined;
    if (!isEdited && last && Date.now() - last.at < SAME_PRESS_MS && (last.press.isSure || !isSure))
      return last.press;

    const id = !isEdited && last ? last.press.id : randomId();
    const isLonger = isEdited && last && text.length > last.text.length && isWithin(last.text, text);
    const press: Press = { id, parts, label, isSure, extends: isLonger ? last.press.id : undefined };
    this.#last = { press, text, at: Date.now() };
    for (const field of fields) this.#fields.set(field, { isEdited: false });
    fields.forEach(noteSent);
    this.#events.tell({ t: 'press', press });
    this.#awaitClearing(id, fields[parts.findIndex(({ isMain }) => isMain)] as HTMLElement);
    return press;
  }

  #awaitClearing(id: string, field: HTMLElement): void {
    const timers = LOOKS_MS.map((delayMs) =>
      setTimeout(() => {
        if (this.#fields.get(field)?.isEdited || !isEmptied(field)) return;
        timers.forEach(clearTimeout);
        this.#fields.delete(field);
        this.#events.tell({ t: 'pressed', id, as: 'cleared' });
      }, delayMs),
    );
  }

  /** Those of the same form, or else of the nearest box that has a message in it. */
  #fieldsAround(target: HTMLElement): HTMLElement[] {
    const all = [...this.#fields.keys()].map((field) => ({ field, around: ancestors(field) }));
    const { form } = target as HTMLInputElement;
    for (const box of [...(form ? [form] : []), ...ancestors(target)]) {
      const inside = all.filter(({ around }) => around.includes(box)).map(({ field }) => field);
      if (inside.some((field) => box === form || (!isDetail(field) && !isPassword(field)))) return inside;
    }
    return all.map(({ field }) => field);
  }
}

function isEmptied(field: HTMLElement): boolean {
  return !field.isConnected || textOf(field).trim() === '';
}

/** The message is what the text areas and editors hold, or else the longest line. */
function partsOf(fields: HTMLElement[]): Part[] {
  const messages = fields.some((field) => !isDetail(field))
    ? fields.filter((field) => !isDetail(field))
    : fields;
  const areas = messages.filter((field) => !isLine(field));
  const longest = messages.toSorted((a, b) => textOf(b).length - textOf(a).length).slice(0, 1);
  const main = areas.length > 0 ? areas : longest;
  return fields.map((field) => ({
    text: textOf(field),
    label: labelOf(field),
    path: pathTo(field),
    isMain: main.includes(field),
    // What is typed in a text area is no part of its page's text, and what it began with is.
    added: field.matches('form textarea')
      ? wordsNotIn(field.ownerDocument.body.textContent, textOf(field))
      : undefined,
  }));
}

/** Whether `longer` came from `text` by insertions alone. */
function isWithin(text: string, longer: string): boolean {
  let at = 0;
  for (let index = 0; index < longer.length && at < text.length; index++)
    if (longer[index] === text[at]) at++;
  return at === text.length;
}
