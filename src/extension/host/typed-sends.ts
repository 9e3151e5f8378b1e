import { PRESS_MS, type Press, type Reply } from '../messages.ts';
import { maySend, type Proposal, proposeForFrame, proposeForPress, type Sample } from '../rules/learn.ts';
import { type Fields, isSocketRule, matchesFrame, parseFrame, read } from '../rules/match.ts';
import { looksGood } from '../rules/reply.ts';
import type { HttpRule } from '../rules/schema.ts';
import { findText, isSameText, squeeze } from '../rules/text.ts';
import type { Site, TextState } from '../store.ts';
import type { People } from './people.ts';
import { withProposal } from './proposals.ts';
import type { Page } from './sender.ts';
import type { Sockets } from './sockets.ts';
import { messageOf, type Texts } from './texts.ts';

/** An app with its own queue may send much later, so this many presses are remembered. */
const MAX_PRESSES = 50;
const MAX_SAMPLES = 30;
/** After a reply, the time that an app gets to begin its next step. */
const NEXT_STEP_MS = 250;
/** A page that goes this soon after a press went because of it. */
const LEAVING_MS = 1000;

const GIVES_UP = /cancel|clear|discard|close/i;

interface Pressed {
  press: Press;
  text: string;
  page: Page;
  at: number;
  samples: Sample[];
  hadRules: boolean;
  /** The app emptied the field, or sent the text somewhere. */
  hasLeft?: boolean;
  /** A rule has taken it. */
  isCaught?: boolean;
  timer?: ReturnType<typeof setTimeout>;
}

interface Parts {
  site(): Site;
  change(change: (site: Site) => Site): void;
  texts: Texts;
  people: People;
  sockets: Sockets;
}

/** Keeps the text of each send, follows where it goes, and learns a rule from one that no rule caught. */
export class TypedSends {
  readonly #parts: Parts;
  #recent: Pressed[] = [];

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  pressed(page: Page, press: Press): void {
    const known = this.#find(press.id);
    const shorter = this.#find(press.extends);
    // That one was never stored, so this one replaces what it would have.
    if (shorter && !this.#parts.texts.get(shorter.press.id)) press.extends = shorter.press.extends;
    const isAgain = known && Date.now() - known.at < LEAVING_MS;
    const pressed: Pressed = Object.assign(known ?? { press, page, text: messageOf(press.parts) }, {
      at: Date.now(),
      hadRules: this.#parts.site().rules.length > 0,
      samples: isAgain ? known.samples : [],
    });
    this.#recent = [...this.#recent.filter((each) => each !== known).slice(1 - MAX_PRESSES), pressed];
    if (press.isSure) this.#keep(pressed);
  }

  confirm(id: string, as: 'sure' | 'cleared' | 'void'): void {
    const pressed = this.#find(id);
    if (!pressed) return;
    if (as === 'void' && !pressed.hasLeft) this.#recent = this.#recent.filter((each) => each !== pressed);
    else this.#keep(pressed);
    if (as !== 'cleared') return;
    const { hasLeft } = pressed;
    // Judged only then, since an app's own queue may still hold the message that shows which field is the composer.
    setTimeout(() => (hasLeft || this.#isMessage(pressed)) && this.#noteEscape(pressed), PRESS_MS);
    pressed.hasLeft = true;
  }

  /** A preview gives the text back in a new form, and submitting that goes on with the press that typed it. */
  submitted(page: Page): void {
    const last = this.#recent.findLast((each) => each.page.tabId === page.tabId);
    if (last && !last.isCaught && last.samples.some(({ form }) => form)) last.at = Date.now();
  }

  release(page: Page): void {
    const last = this.#recent.findLast((each) => each.page === page);
    if (last && Date.now() - last.at < LEAVING_MS) this.#keep(last);
  }

  /** Whether the user has just sent this text. */
  isTyped(page: Page, text: string | undefined): boolean {
    const latest = this.#latest(page);
    return !!latest && isSameText(text, latest.text);
  }

  /** The id of the kept text that a request under this rule carries, if any. */
  catch(page: Page, rule: HttpRule, fields: Fields): string | undefined {
    const text = squeeze(read(fields, rule.text) ?? '');
    const same = this.#recent.filter((each) => each.page.tabId === page.tabId && squeeze(each.text) === text);
    const latest = this.#latest(page);
    const isLatest = latest && (findText(fields, latest.text) || (rule.typedOnly && !latest.isCaught));
    const pressed = same.find(({ isCaught }) => !isCaught) ?? same.at(-1) ?? (isLatest ? latest : undefined);
    if (!pressed) return undefined;
    pressed.isCaught = pressed.hasLeft = true;
    this.#keep(pressed);
    this.#setState(pressed, 'kept', 'escaped');
    return pressed.press.id;
  }

  /** Takes a request that the page made itself, with the reply to come. */
  sample(page: Page, request: Omit<Sample, 'repliesBefore'>, ending: Promise<Reply | undefined>): void {
    const pressed = this.#latest(page);
    if (!pressed || pressed.samples.length >= MAX_SAMPLES) return;
    const sample: Sample = { ...request, repliesBefore: pressed.samples.filter(({ reply }) => reply).length };
    pressed.samples.push(sample);
    if (maySend(sample, pressed.text)) {
      pressed.hasLeft = true;
      this.#keep(pressed);
      void this.#parts.people.during(ending.then((reply) => !!reply && looksGood(reply)));
    }
    this.#reviewSoon(pressed);
    void ending.then((reply) => {
      sample.reply = reply;
      this.#reviewSoon(pressed);
    });
  }

  frame(page: Page, socket: string, url: URL, data: string): void {
    const pressed = this.#latest(page);
    const frame = parseFrame(data);
    if (!pressed || pressed.isCaught || !findText(frame, pressed.text)) return;
    const { texts, sockets, site } = this.#parts;
    const { text, press } = pressed;
    pressed.hasLeft = true;
    this.#keep(pressed);
    const isCaught = site().rules.some((rule) => isSocketRule(rule) && matchesFrame(rule, url, frame));
    if (isCaught) texts.update(press.id, { state: 'watched' });
    pressed.isCaught = isCaught;
    const heard = (isEcho: boolean) => {
      if (isCaught && texts.get(press.id)?.state !== 'kept')
        texts.update(press.id, { state: 'kept', isNews: false });
      // Silence means something only where the server is known to answer.
      else if (!isCaught && isEcho) this.#propose(pressed, proposeForFrame(url, data, text));
    };
    const note = 'The connection ended or went silent before the server answered.';
    const silent = () => isCaught && texts.update(press.id, { state: 'doubt', note, isNews: true });
    sockets.watch({ page, socket, text, ack: frame.ack, heard, silent });
  }

  #find(id: string | undefined): Pressed | undefined {
    return this.#recent.find(({ press }) => press.id === id);
  }

  /** An editor may be in a frame, and its request in the page around it. */
  #latest({ tabId }: Page): Pressed | undefined {
    return this.#recent.findLast(({ page, at }) => page.tabId === tabId && Date.now() - at < PRESS_MS);
  }

  /** A filter box and a Cancel button empty a field too. */
  #isMessage(pressed: Pressed): boolean {
    const fieldOf = ({ press }: Pressed) => `${press.parts.find(({ isMain }) => isMain)?.path}`;
    const isComposer = this.#recent.some((each) => each.isCaught && fieldOf(each) === fieldOf(pressed));
    return isComposer && !GIVES_UP.test(pressed.press.label);
  }

  #keep({ press, page }: Pressed): void {
    const { texts, people } = this.#parts;
    if (texts.get(press.id)) return;
    const shorter = this.#find(press.extends);
    if (shorter && !shorter.hasLeft) texts.remove(shorter.press.id);
    texts.add({
      id: press.id,
      at: Date.now(),
      person: people.current,
      parts: press.parts,
      page: page.url,
      state: 'kept',
    });
  }

  #reviewSoon(pressed: Pressed): void {
    clearTimeout(pressed.timer);
    pressed.timer = setTimeout(() => this.#review(pressed), NEXT_STEP_MS);
  }

  #review(pressed: Pressed): void {
    if (pressed.isCaught || !pressed.hasLeft) return;
    const found = proposeForPress(pressed.samples, pressed.text);
    this.#propose(pressed, found === 'steps' ? undefined : found);
    if (found === 'steps') this.#setState(pressed, 'steps', 'kept', 'escaped');
    else if (found) this.#noteEscape(pressed);
    else setTimeout(() => this.#noteEscape(pressed), Math.max(0, pressed.at + PRESS_MS - Date.now()));
  }

  #noteEscape(pressed: Pressed): void {
    if (pressed.hadRules && !pressed.isCaught) this.#setState(pressed, 'escaped', 'kept');
  }

  #propose({ press }: Pressed, proposal: Proposal | undefined): void {
    const { site, change } = this.#parts;
    if (proposal || site().proposals?.some(({ typed }) => typed === press.id))
      change((stored) => withProposal(stored, press.id, proposal));
  }

  #setState({ press }: Pressed, state: TextState, ...from: TextState[]): void {
    const { texts } = this.#parts;
    if (from.some((each) => each === texts.get(press.id)?.state)) texts.update(press.id, { state });
  }
}
