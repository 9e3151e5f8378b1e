import { useQuote, useStreamedText } from 'tabpost/react';
import { type ChatMessage, displayName, preview } from '../format.ts';
import { useDemoClient } from '../session.ts';

type Reply = Pick<ChatMessage, 'replyTo' | 'replyToKey'>;

interface QuoteLines {
  author?: string;
  line: string;
  /** Present if the quoted message is in the log. */
  key?: string;
}

/** What a message or a draft replies to, if anything. tabpost fetches one that is not loaded. */
export function useQuoteLines(chatId: string, reply: Reply): QuoteLines | undefined {
  const client = useDemoClient();
  const { status, message } = useQuote(client, chatId, reply);
  const text = useStreamedText(client, chatId, message);
  if (status === 'none') return undefined;
  if (!message) return { line: status === 'deleted' ? 'This message was deleted' : 'An earlier message' };
  return { author: displayName(message.from), line: preview(text, message.files), key: message.key };
}

export function Quote({
  chatId,
  reply,
  onReveal,
}: {
  chatId: string;
  reply: Reply;
  onReveal(key: string): void;
}) {
  const { author, line, key } = useQuoteLines(chatId, reply) ?? {};
  const lines = (
    <>
      {author && <bdi className="line from">{author}</bdi>}
      <bdi className="line">{line}</bdi>
    </>
  );
  if (key === undefined) return <span className="quote">{lines}</span>;
  return (
    <button type="button" className="quote" onClick={() => onReveal(key)}>
      {lines}
    </button>
  );
}
