import { type ComponentProps, type ReactNode, useEffect, useState } from 'react';
import type { Tone } from '../explain.ts';

const ICONS = {
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  play: 'M5 3.2v9.6L12.5 8z',
  reconnect: 'M13 8a5 5 0 1 1-1.6-3.7M13 2v3h-3',
  clear: 'M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11zM4.2 11.8l7.6-7.6',
  download: 'M8 2.5v7.5M5 7.2l3 3 3-3M3 11.5v2h10v-2',
  close: 'M4 4l8 8M12 4l-8 8',
  filter: 'M2.5 3.5h11L9.3 8.7v4l-2.6-1v-3z',
  file: 'M12.5 7.5L8 12a2.8 2.8 0 0 1-4-4l4.7-4.7a1.9 1.9 0 0 1 2.7 2.7L6.7 10.7a1 1 0 0 1-1.4-1.4L9.5 5',
  warning: 'M8 2.5l6 10.5H2zM8 6.8v2.7M8 11.2v.1',
};

export function Icon({ name }: { name: keyof typeof ICONS }): ReactNode {
  return (
    <svg className="tp-icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={ICONS[name]} />
    </svg>
  );
}

type ButtonProps = ComponentProps<'button'>;

/**
 * A double click, or a key that is held down, is one press. A second would answer the question that the first
 * asked, or hit the button of the row that has moved up meanwhile.
 */
export function Button({ className = '', onClick, ...props }: ButtonProps): ReactNode {
  return (
    <button
      type="button"
      className={`tp-button ${className}`}
      onClick={(event) => event.detail > 1 || onClick?.(event)}
      onKeyDown={(event) => event.repeat && event.key === 'Enter' && event.preventDefault()}
      {...props}
    />
  );
}

export function IconButton(props: { icon: keyof typeof ICONS; label: string } & ButtonProps): ReactNode {
  const { icon, label, ...rest } = props;
  return (
    <button type="button" className="tp-icon-button" aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}

/** For what can't be undone: the first press asks, and the second acts. */
export function ConfirmButton(
  props: { label: string; confirm: string; onConfirm(): void } & ButtonProps,
): ReactNode {
  const { label, confirm, onConfirm, ...rest } = props;
  const [asking, setAsking] = useState(false);
  return (
    <Button
      {...rest}
      className={asking ? 'tp-danger' : ''}
      onBlur={() => setAsking(false)}
      onClick={() => {
        setAsking(!asking);
        if (asking) onConfirm();
      }}
    >
      {asking ? confirm : label}
    </Button>
  );
}

/** Says for a moment that it has worked, since nothing else would show it. */
export function CopyButton(props: {
  label: string;
  copy(): Promise<void>;
  run(task: Promise<unknown>): void;
}): ReactNode {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    const timer = copied ? setTimeout(() => setCopied(false), 1500) : undefined;
    return () => clearTimeout(timer);
  }, [copied]);
  return (
    <Button onClick={() => props.run(props.copy().then(() => setCopied(true)))}>
      {copied ? 'Copied' : props.label}
    </Button>
  );
}

export function Checkbox(props: {
  label: string;
  checked: boolean;
  onChange(checked: boolean): void;
}): ReactNode {
  return (
    <label className="tp-check">
      <input
        type="checkbox"
        checked={props.checked}
        onChange={(event) => props.onChange(event.target.checked)}
      />
      {props.label}
    </label>
  );
}

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return <span className={`tp-badge tp-${tone}`}>{children}</span>;
}

export function Problem({ text, onDismiss }: { text: string | undefined; onDismiss?(): void }): ReactNode {
  if (!text) return null;
  return (
    <div className="tp-problem" role="alert">
      <Icon name="warning" />
      <span>{text}</span>
      {onDismiss && <IconButton icon="close" label="Dismiss" onClick={onDismiss} />}
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="tp-empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Section({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <section className="tp-section" aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

/** A fact without a value is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  const known = Object.entries(facts).filter(([, value]) => value !== undefined && value !== false);
  return (
    <dl className="tp-facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
