/** Promises 1, 4 and 7, for what a chat shows at any moment. */
import type { Tab } from '../tab.ts';
import type { World } from '../world.ts';
import type { Posted } from './history.ts';

/** A message that its author is deleting may already be hidden. */
function previousKept({ sends }: World, posted: Posted, stopAt?: Posted): Posted | undefined {
  let { previous } = posted;
  while (previous !== stopAt && (previous?.deleted || sends.byMark.get(previous?.mark)?.withdrawn))
    previous = previous.previous;
  return previous;
}

export function checkChat(tab: Tab, chat): void {
  const { world, page, account } = tab;
  const fail = (rule: string, what: string) => {
    const shown = chat.messages.map(({ body, state }) => `${body.mark}:${state}`);
    world.fail(rule, `${page.name} ${what} in ${chat.id}: [${shown.join(' ')}]`);
  };
  const marks = new Set<string>();
  let last: Posted | undefined;
  for (const { id, key, position, body, restored } of chat.messages) {
    // A failed edit whose message is missing has a row of its own.
    if (world.sends.byKey.get(key)?.kind === 'edit') continue;
    const send = world.sends.byMark.get(body.mark);
    if (marks.has(body.mark) && !send?.excuse) fail('shown twice', `shows ${body.mark} twice`);
    marks.add(body.mark);
    if (send?.tab === tab && send.key !== key && !send.excuse)
      fail('key changed', `has ${key} for ${body.mark}`);
    if (position === undefined) {
      if (send.tab.account !== account) fail('accounts mixed', `shows the unconfirmed ${body.mark}`);
      if (restored) tab.sawRestored = true;
      continue;
    }
    const posted = world.history.messages.get(id);
    // A page from a restored server can arrive a moment before the reset that clears the old history.
    if ((last || !chat.hasOlder) && !posted.undone && previousKept(world, posted, last) !== last)
      fail('hole in a chat', `shows ${body.mark} right after ${last?.mark ?? 'the start'}`);
    last = posted;
  }

  const oldest = chat.messages[0]?.position ?? Infinity;
  for (const send of tab.isOpen ? tab.sends : []) {
    if (send.kind !== 'message' || send.chat !== chat.id || marks.has(send.mark)) continue;
    if (send.withdrawn || send.excuse || world.everLeft.has(`${account} ${chat.id}`)) continue;
    const posted = [...world.history.messages.values()].find(({ mark }) => mark === send.mark);
    const isOutOfWindow = chat.hasOlder && posted?.position < oldest;
    if (!isOutOfWindow) fail('vanished', `does not show its own ${send.mark}`);
  }
}
