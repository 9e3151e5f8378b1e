const MAX_SHOWN = 99;

export function Unread({ count }: { count: number }) {
  if (count === 0) return null;
  return (
    <span className="badge">
      {count > MAX_SHOWN ? `${MAX_SHOWN}+` : count}
      <span className="unseen"> unread</span>
    </span>
  );
}
