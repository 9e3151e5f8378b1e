import { CircleStop } from 'lucide-react';
import type { Chat } from 'tabpost';
import { useStreamedText } from 'tabpost/react';
import type { Body } from '../../shared/types.ts';
import type { ChatMessage } from '../format.ts';
import { useDemoClient } from '../session.ts';
import { LinkedText } from './linked-text.tsx';

interface Props {
  chat: Chat<Body>;
  message: ChatMessage;
}

/** Only this renders as the text grows, and not the log. */
export function StreamedText({ chat, message }: Props) {
  return <LinkedText text={useStreamedText(useDemoClient(), chat.id, message)} />;
}

/** A way to stop a streamed message, or else how it fell short. */
export function Progress({ chat, message: { key, progress, actions } }: Props) {
  if (progress === 'stopped') return <p className="progress">Stopped.</p>;
  if (progress === 'broken') return <p className="progress problem">This reply broke off.</p>;
  if (progress !== 'streaming') return null;
  const stopping = actions?.some(({ payload }) => payload.type === 'chat.stop');
  return (
    <button type="button" className="progress button" disabled={stopping} onClick={() => chat.stop(key)}>
      <CircleStop />
      {stopping ? 'Stopping…' : 'Stop'}
    </button>
  );
}
