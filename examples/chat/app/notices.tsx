import { X } from 'lucide-react';
import { createContext, type ReactNode, useCallback, useContext, useEffect, useState } from 'react';
import { IconButton } from './icon-button.tsx';
import { followLink } from './route.ts';

const SHOWN_MS = 7000;
const MAX_SHOWN = 3;

export interface Notice {
  /** A notice replaces an earlier one of the same title. */
  title: string;
  text: string;
  /** Where a click on it leads. */
  href?: string;
}

const NotifyContext = createContext<(notice: Notice) => void>(() => undefined);

export const useNotify = () => useContext(NotifyContext);

/** Shows what its children `notify`, for a few seconds each. */
export function Notices({ children }: { children: ReactNode }) {
  const [notices, setNotices] = useState<Notice[]>([]);
  const notify = useCallback((notice: Notice) => {
    setNotices((shown) => [...shown.filter(({ title }) => title !== notice.title), notice].slice(-MAX_SHOWN));
  }, []);
  const dismiss = useCallback((notice: Notice) => {
    setNotices((shown) => shown.filter((other) => other !== notice));
  }, []);

  return (
    <NotifyContext value={notify}>
      {children}
      <ul className="notices" aria-label="Notices" aria-live="polite">
        {notices.map((notice) => (
          <Card key={notice.title} notice={notice} dismiss={dismiss} />
        ))}
      </ul>
    </NotifyContext>
  );
}

function Card({ notice, dismiss }: { notice: Notice; dismiss(notice: Notice): void }) {
  const { title, text, href } = notice;

  useEffect(() => {
    const timer = setTimeout(dismiss, SHOWN_MS, notice);
    return () => clearTimeout(timer);
  }, [notice, dismiss]);

  return (
    <li>
      <a
        className="grow"
        href={href}
        onClick={(event) => {
          if (href) followLink(event);
          dismiss(notice);
        }}
      >
        <strong className="line" dir="auto">
          {title}
        </strong>
        <p dir="auto">{text}</p>
      </a>
      <IconButton icon={X} label="Dismiss" onClick={() => dismiss(notice)} />
    </li>
  );
}
