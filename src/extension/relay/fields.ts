/** What a field holds, and whether that may be kept. */
import { ancestors, isElement } from './dom.ts';

const PRIVATE_AUTOCOMPLETE = /cc-|password|one-time-code|username|webauthn/i;
const PRIVATE_WORDS =
  /\b(pass ?(word|wd|phrase|code)?|pwd|secret|pin|t?otp|2 ?fa|mfa|cv[vc] ?2?|csc|iban|bic|ssn|captcha|seed|mnemonic|(card|cc|account|routing) ?(num(ber)?|no|holder)|(credit|debit) ?card|expir\w+|(api|private|access) ?(key|token)|(one time|security|verification|confirmation|recovery|backup|sms|auth\w*) ?code)\b/;
/** Also inside a word, and in other languages. */
const PASSWORD_WORDS =
  /passw|kennwort|contraseña|mot de passe|senha|wachtwoord|hasło|пароль|密码|密碼|验证码|パスワード|비밀번호/;
/** A key or a token, whatever its field is called. */
const SECRET_TEXT = /^(?=.*\d)(?=.*[a-z])[\w+=.-]{20,}$|PRIVATE KEY-----/i;
/** Too common to say anything about a text area. */
const PRIVATE_LINE_WORDS = /\b(code|token|key|card|cc|exp|login|user ?name)\b/;
const DETAIL_WORDS =
  /\b(name|nick(name)?|author|e? ?mail|url|website|link|subject|title|summary|tags?|to|phone)\b/;
const MESSAGE_NAME = /^(message|msg|text|comment|chat|reply|prompt|say|post|body|content)$/;
const MESSAGE_LABEL = /^(\w+ (an? |your )?)?(message|comment|reply)\b|^(say|write|ask|chat)\b/;
const SEARCH = '[type=search], [role=search], [role=searchbox], search';
/** These editors take keys in a hidden text area, and show the text elsewhere. */
const CODE_EDITORS = [
  ['.CodeMirror', '.CodeMirror-line'],
  ['.monaco-editor', '.view-line'],
  ['.ace_editor', '.ace_line'],
] as const;

/** A "show password" button changes the type, and not what the field is. */
const passwords = new WeakSet<Element>();
/** Lines that words have been sent from, where a number is an answer and no code. */
const chatLines = new WeakSet<Element>();

export const isLine = (field: HTMLElement): field is HTMLInputElement => field.localName === 'input';

/** The input, text area or editor that `target` is part of. */
export function fieldOf(target: HTMLElement | undefined): HTMLElement | undefined {
  if (!target) return undefined;
  if (isLine(target)) return /^(text|password)$/.test(target.type) ? target : undefined;
  if (target.localName === 'textarea') return target;
  let field = target;
  while (field.parentElement?.isContentEditable && field.localName !== 'body') field = field.parentElement;
  return field.isContentEditable ? field : undefined;
}

export function textOf(field: HTMLElement): string {
  for (const [editor, line] of CODE_EDITORS) {
    const lines = field.closest(editor)?.querySelectorAll(line);
    if (lines) return [...lines].map(({ textContent }) => textContent.replaceAll('\u200b', '')).join('\n');
  }
  if ('value' in field) return `${field.value}`;
  return renderedText(field)
    .replaceAll('\u00a0', ' ')
    .replace(/[\u200b\ufeff]/g, '')
    .replace(/\n+$/, '');
}

/** An editor may show an emoji as a picture, which the rendered text lacks. */
function renderedText(element: HTMLElement): string {
  // biome-ignore lint/performance/useDomNodeTextContent: only the rendered text has the line breaks
  if (!element.querySelector('img[alt]:not([alt=""])')) return element.innerText;
  const texts = [...element.childNodes].map((node) => {
    if (!isElement(node)) return node.nodeType === node.TEXT_NODE ? node.textContent : '';
    if (node.matches('img, br')) return node.matches('br') ? '\n' : node.getAttribute('alt');
    return renderedText(node) + (getComputedStyle(node).display.startsWith('inline') ? '' : '\n');
  });
  return texts.join('');
}

export function labelOf(field: HTMLElement): string {
  const root = field.getRootNode() as Partial<Document>;
  const element =
    (field as HTMLInputElement).labels?.[0] ??
    root.getElementById?.(field.getAttribute('aria-labelledby') ?? '');
  const label = [...(element?.childNodes ?? [])]
    .map((node) => (node.contains(field) ? '' : node.textContent))
    .join('')
    .trim();
  const named = ['aria-label', 'placeholder', 'name'].map((name) => field.getAttribute(name));
  return ([label, ...named].find(Boolean) ?? '').slice(0, 60);
}

/** `cardNumber`, `card_number` and "Card number" have the same words. */
function wordsOf(...names: (string | null)[]): string {
  return names
    .join(' , ')
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .replace(/[\d_\-[\].$]+/g, ' ')
    .toLowerCase();
}

const allWordsOf = (field: HTMLElement) => wordsOf(field.getAttribute('name'), field.id, labelOf(field));

export function isPassword(field: HTMLElement): boolean {
  if (isLine(field) && field.type === 'password') passwords.add(field);
  return passwords.has(field);
}

/** A name or a subject, which goes with a message and isn't one. */
export function isDetail(field: HTMLElement): boolean {
  const words = allWordsOf(field);
  if (!isLine(field)) return /\b(title|subject)\b/.test(words);
  return DETAIL_WORDS.test(words) && !/\b(message|reply|write|say)\b/.test(words);
}

export function mayKeep(field: HTMLElement, text: string): boolean {
  if (isPassword(field) || PRIVATE_AUTOCOMPLETE.test(field.getAttribute('autocomplete') ?? '')) return false;
  if (/^(disc|circle|square)$/.test(getComputedStyle(field).getPropertyValue('-webkit-text-security')))
    return false;
  if (isCardNumber(text) || SECRET_TEXT.test(text.trim())) return false;
  if (ancestors(field).some((each) => each.matches(SEARCH))) return false;
  const [name, label] = [wordsOf(field.getAttribute('name')), wordsOf(labelOf(field))];
  // A message's placeholder may name any room or topic, such as "Message #secret".
  const words = MESSAGE_LABEL.test(label) ? wordsOf(name, field.id) : allWordsOf(field);
  if (PRIVATE_WORDS.test(words) || PASSWORD_WORDS.test(words) || /^(token|key)$/.test(name)) return false;
  if (!isLine(field)) return true;
  if (PRIVATE_LINE_WORDS.test(words) || field.inputMode === 'numeric' || field.maxLength === 1) return false;
  const isMessage = MESSAGE_NAME.test(name) || MESSAGE_LABEL.test(label);
  if (!isMessage && !chatLines.has(field) && /^[\d\s/-]{1,9}$/.test(text)) return false;
  // The other lines of a sign-in or payment form.
  const siblings = [...(field.form?.querySelectorAll('input') ?? [])];
  return isMessage || !siblings.some((each) => isPassword(each) || /cc-/.test(each.autocomplete));
}

export function noteSent(field: HTMLElement): void {
  if (/\p{L}/u.test(textOf(field))) chatLines.add(field);
}

function isCardNumber(text: string): boolean {
  const digits = text.length < 40 ? text.replace(/[\s-]/g, '') : '';
  if (!/^\d{13,19}$/.test(digits)) return false;
  const luhn = [...digits].reverse().map((digit, index) => Number(digit) * (1 + (index % 2)));
  return luhn.reduce((sum, value) => sum + (value > 9 ? value - 9 : value), 0) % 10 === 0;
}
