import { type ReactNode, useState } from 'react';
import type { Json } from '../../protocol/json.ts';
import { formatCount } from '../format.ts';

const OPEN_DEPTH = 3;
const CHILDREN_PER_PAGE = 100;
const STRING_PAGE = 2000;

/** Draws only what is unfolded, so a megabyte of payload costs no more than its first screen. */
export function JsonTree({ value }: { value: Json }): ReactNode {
  return (
    <div className="tp-json">
      {typeof value === 'object' && value ? <Children value={value} depth={0} /> : <Leaf value={value} />}
    </div>
  );
}

function Children({ value, depth }: { value: object; depth: number }): ReactNode {
  const [limit, setLimit] = useState(CHILDREN_PER_PAGE);
  const children = Object.entries(value);
  const isSmall = children.length <= 12;
  if (children.length === 0) return <span className="tp-muted">{JSON.stringify(value)}</span>;
  return (
    <>
      {children.slice(0, limit).map(([name, child]) => (
        <Field key={name} name={name} value={child} depth={depth} startOpen={isSmall && depth < OPEN_DEPTH} />
      ))}
      {children.length > limit && (
        <button type="button" className="tp-link" onClick={() => setLimit(limit * 4)}>
          {formatCount(children.length - limit, 'more', 'more')}
        </button>
      )}
    </>
  );
}

function Field(props: { name: string; value: Json; depth: number; startOpen: boolean }): ReactNode {
  const { name, value, depth } = props;
  const [open, setOpen] = useState(props.startOpen);
  const label = <span className="tp-key">{name}: </span>;
  if (typeof value !== 'object' || !value) {
    return (
      <div>
        {label}
        <Leaf value={value} />
      </div>
    );
  }
  return (
    <details
      open={open}
      onToggle={(event) => event.target === event.currentTarget && setOpen(event.currentTarget.open)}
    >
      <summary>
        {label}
        {!open && <span className="tp-muted">{Array.isArray(value) ? `[${value.length}]` : '{…}'}</span>}
      </summary>
      {open && <Children value={value} depth={depth + 1} />}
    </details>
  );
}

function Leaf({ value }: { value: Json }): ReactNode {
  const [limit, setLimit] = useState(STRING_PAGE);
  if (typeof value !== 'string') return <span className="tp-literal">{String(value)}</span>;
  return (
    <>
      <span className="tp-string">
        "<bdi>{value.slice(0, limit)}</bdi>"
      </span>{' '}
      {value.length > limit && (
        <button type="button" className="tp-link" onClick={() => setLimit(limit * 10)}>
          {formatCount(value.length - limit, 'more character')}
        </button>
      )}
    </>
  );
}
