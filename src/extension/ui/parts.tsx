import { type ReactNode, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { Theme } from '../../inspector/index.ts';
import { removeSite } from '../actions.ts';
import type { Site } from '../store.ts';
import { useTask } from './hooks.ts';

export function mount(page: ReactNode): void {
  createRoot(document.getElementById('root') as HTMLElement).render(<Theme className="page">{page}</Theme>);
}

export const hostOf = (origin: string): string => new URL(origin).host;

export function Logo({ size }: { size: number }): ReactNode {
  return <img src="/icon/128.png" alt="" width={size} height={size} />;
}

export function Button(props: { primary?: boolean; onClick(): void; children: ReactNode }): ReactNode {
  return (
    <button
      type="button"
      className={`tp-button ${props.primary ? 'tp-primary' : ''}`}
      onClick={props.onClick}
    >
      {props.children}
    </button>
  );
}

export function Problem({ text, id }: { text: string | undefined; id?: string }): ReactNode {
  return (
    text && (
      <p className="problem" role="alert" id={id}>
        {text}
      </p>
    )
  );
}

/** It asks first, because what is waiting goes with the site. */
export function StopButton({ site }: { site: Site }): ReactNode {
  const [asking, setAsking] = useState(false);
  const [run, problem] = useTask();
  return (
    <>
      <button type="button" className="tp-button" aria-expanded={asking} onClick={() => setAsking(!asking)}>
        Stop protecting
      </button>
      {asking && (
        <div className="confirm">
          <p>This erases the rules of {hostOf(site.origin)}, and any message that is still waiting.</p>
          <button type="button" className="tp-button tp-danger" onClick={() => run(() => removeSite(site))}>
            Erase and stop
          </button>
          <Problem text={problem} />
        </div>
      )}
    </>
  );
}
