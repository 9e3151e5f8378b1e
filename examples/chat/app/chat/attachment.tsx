import { FileText } from 'lucide-react';
import { useEffect, useState } from 'react';
import type { EntryFile } from 'tabpost';
import { type ChatMessage, formatBytes } from '../format.ts';
import { useDemoClient } from '../session.ts';
import { useOnline } from '../use-online.ts';

/** What the server shows inline. SVG is left out, because it can hold scripts. */
const PICTURE = /^image\/(png|jpeg|gif|webp|avif)$/;
const MAX_PREVIEW_BYTES = 30e6;

export function Attachment({
  message,
  file,
  index,
}: {
  message: ChatMessage;
  file: EntryFile;
  index: number;
}) {
  const { account } = useDemoClient();
  const sent = message.state === 'sent';
  const isPicture = PICTURE.test(file.type) && file.size <= MAX_PREVIEW_BYTES;
  const url = sent ? `/files/${file.media}?${new URLSearchParams({ account })}` : undefined;
  const source = useLocalCopy(message.key, index, isPicture && !sent) ?? url;
  const online = useOnline();
  const waiting = message.state === 'sending' || message.state === 'pending';
  const uploading = waiting && file.media === undefined;

  return (
    <a className="attachment" href={url} target="_blank" rel="noopener">
      {isPicture && <Picture key={source} source={source} online={online} />}
      <span className="file">
        <FileText />
        <bdi className="line grow">{file.name}</bdi>
        <small>
          {uploading && (online ? `${formatBytes(file.loaded ?? 0)} of ` : 'Waiting · ')}
          {formatBytes(file.size)}
        </small>
      </span>
      {uploading && online && (
        <progress aria-label={`Uploading ${file.name}`} max={file.size} value={file.loaded ?? 0} />
      )}
    </a>
  );
}

/** One that fails to load is left out, and tried again whenever the connection returns. */
function Picture({ source, online }: { source: string | undefined; online: boolean }) {
  const [broken, setBroken] = useState(false);

  useEffect(() => {
    if (online) setBroken(false);
  }, [online]);

  return (
    !broken && <img src={source} alt="" loading="lazy" decoding="async" onError={() => setBroken(true)} />
  );
}

/** The outbox's own bytes. They outlast confirmation, so that the picture doesn't blink or download again. */
function useLocalCopy(key: string, index: number, wantedAtMount: boolean): string | undefined {
  const { outbox } = useDemoClient();
  const [wanted] = useState(wantedAtMount);
  const [url, setUrl] = useState<string>();

  useEffect(() => {
    if (!wanted) return;
    const made = outbox.file(key, index).then(
      (blob) => blob && URL.createObjectURL(blob),
      () => undefined,
    );
    void made.then(setUrl);
    return () => void made.then((old) => old && URL.revokeObjectURL(old));
  }, [outbox, key, index, wanted]);

  return url;
}
