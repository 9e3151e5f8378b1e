const MAX_REMEMBERED_LENGTH = 10_000;
const PRIVATE_FIELD =
  'input:is([type=password], [autocomplete^=cc-], [autocomplete$=password], [autocomplete=one-time-code])';

/** Knows what the user did, which a request can't tell: "ok" typed again and the app's retry are the same bytes. */
export class Typing {
  /** The field that was last typed in held this. It is used only while a rule is being learned. */
  text = '';
  learning = false;
  #typed = false;
  #submittedAt: number | undefined;

  constructor() {
    const listen = (type: string, listener: (event: Event) => void) =>
      addEventListener(type, (event) => event.isTrusted && listener(event), { capture: true, passive: true });
    // Rich editors cancel `beforeinput` and `paste`, and then no `input` follows.
    for (const type of ['beforeinput', 'paste', 'input']) listen(type, (event) => this.#type(event));
    listen('click', () => this.#submit());
    listen('keydown', (event) => (event as KeyboardEvent).key === 'Enter' && this.#submit());
  }

  /** How long ago the user typed something and submitted it. Each submission counts for one send. */
  takeSubmission(): number | undefined {
    const at = this.#submittedAt;
    this.#submittedAt = undefined;
    return at === undefined ? undefined : performance.now() - at;
  }

  #type(event: Event): void {
    // The Enter that submits may also be offered to the field as a line break.
    if (/^insert(LineBreak|Paragraph)$/.test((event as InputEvent).inputType)) return;
    this.#typed = true;
    const [field] = event.composedPath();
    if (!this.learning || !(field instanceof HTMLElement)) return;
    const text = 'value' in field ? `${field.value}` : field.textContent;
    this.text = field.matches(PRIVATE_FIELD) ? '' : text.slice(0, MAX_REMEMBERED_LENGTH);
  }

  #submit(): void {
    if (this.#typed) this.#submittedAt = performance.now();
    this.#typed = false;
  }
}
