import { type ReactNode, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { Theme } from '../../inspector/index.ts';
import type { Site } from '../store.ts';
import { useTask } from './hooks.ts';
import { host } from './host-port.ts';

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

/** For what can't be undone: the first press asks, and a second acts. A double click is one press. */
export function ConfirmButton(props: { label: string; confirm: string; onConfirm(): void }): ReactNode {
  const [asking, setAsking] = useState(false);
  return (
    <button
      type="button"
      className={`tp-button ${asking ? 'tp-danger' : ''}`}
      onBlur={() => setAsking(false)}
      onClick={({ detail }) => {
        if (detail > 1) return;
        setAsking(!asking);
        if (asking) props.onConfirm();
      }}
    >
      {asking ? props.confirm : props.label}
    </button>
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
          <p>
            This erases all that tabpost has for {hostOf(site.origin)}: its rules, your kept text, and any
            message that is still waiting.
          </p>
          <button
            type="button"
            className="tp-button tp-danger"
            onClick={() => run(() => host.run(site.origin, { t: 'stop' }))}
          >
            Erase and stop
          </button>
          <Problem text={problem} />
        </div>
      )}
    </>
  );
}
