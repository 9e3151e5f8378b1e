/** Bugs in the chat list and in streamed messages. */
import type { Bugs } from './index.ts';

const LIST = 'open the chat list';
const BOT = 'ask the bot';

export const CHAT_BUGS: Bugs = {
  'own-message-is-unread': {
    focus: [LIST, 'others post'],
    patches: [['from === account ? -position : position', 'position']],
    rule: 'no agreement',
  },
  'list-ignores-read-marks': {
    focus: [LIST, 'others post', 'mark read'],
    patches: [['update.user === account ? readUpTo(row, update.position ?? 0) : row', 'row']],
    rule: 'no agreement',
  },
  'list-ignores-a-gap': {
    focus: [LIST, 'server is wiped'],
    patches: [['rows.hasGap = true;', ';']],
  },
  'list-runs-out-of-last-messages': {
    focus: [LIST, 'moderator steps in', 'others post', 'COUNTED_MESSAGES'],
    patches: [['doubtful: row.doubtful || isShort', 'doubtful: row.doubtful']],
    rule: 'no agreement',
  },
  'waiting-chat-not-listed': {
    focus: [LIST, 'PAGE_CHATS', 'link is slow'],
    patches: [['own.some(hasText) && (row ?? own[0])', 'false']],
  },
  'failed-message-counts-as-waiting': {
    focus: [LIST, 'server rejects sends'],
    patches: [['texts.filter(isStopped).length', '0']],
    rule: 'not marked',
  },
  'repeated-piece-appended': {
    focus: [BOT, 'signals are disturbed'],
    patches: [['each.text.slice(this.text.length - each.at)', 'each.text']],
    rule: 'wrong text',
  },
  'hole-in-a-text-ignored': {
    focus: [BOT, 'link is cut'],
    patches: [['if (each.at > this.text.length)', 'if (false)']],
    rule: 'wrong text',
  },
  'late-reader-never-catches-up': {
    focus: [BOT, 'tab reloads'],
    patches: [['if (piece) this.#take(piece);', 'if (false);']],
    rule: 'no agreement',
  },
  'dead-writer-streams-for-ever': {
    focus: [BOT, 'server crashes'],
    patches: [['if (expires_at >= Date.now()) return', 'return SWEEP_MS; $&']],
    rule: 'no agreement',
  },
  'stop-drops-the-text': {
    focus: [BOT, 'stop a reply', 'server crashes'],
    patches: [['+ (await readText(tx.sql, chat, position, 0))', '']],
    rule: 'text taken back',
  },
  'failed-reply-counts-as-finished': {
    focus: [BOT, 'tab opens'],
    patches: [["this.#end('broken', error)", "this.#end('finished')"]],
    rule: 'false ending',
  },
};
