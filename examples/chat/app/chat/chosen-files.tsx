import { Paperclip, X } from 'lucide-react';
import { formatBytes } from '../format.ts';
import { IconButton } from '../icon-button.tsx';

export function AttachButton({ onChoose }: { onChoose(files: FileList | null): void }) {
  return (
    <span className="icon-button attach">
      <Paperclip />
      <input
        type="file"
        aria-label="Attach"
        title="Attach"
        multiple
        onChange={({ target }) => {
          onChoose(target.files);
          target.value = '';
        }}
      />
    </span>
  );
}

export function ChosenFiles({ files, onRemove }: { files: readonly File[]; onRemove(file: File): void }) {
  if (files.length === 0) return null;
  return (
    <ul className="chosen" aria-label="Files to send">
      {files.map((file, index) => (
        // Two files can have one name. With the count in it, no button is handed on to the next file.
        // biome-ignore lint/suspicious/noArrayIndexKey: see above
        <li key={`${index} of ${files.length}`}>
          <bdi className="line">{file.name}</bdi>
          <small>{formatBytes(file.size)}</small>
          <IconButton icon={X} label={`Remove ${file.name}`} onClick={() => onRemove(file)} />
        </li>
      ))}
    </ul>
  );
}
