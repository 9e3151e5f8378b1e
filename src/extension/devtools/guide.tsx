import type { ReactNode } from 'react';
import { Problem } from '../../inspector/ui/controls.tsx';

const WORKER_CODE = `// In the worker
import { inspector } from 'tabpost/inspect';
startWorker({ transport, plugins: { inspector: inspector() } });`;

const PAGE_CODE = `// In the page
import { exposeToDevTools } from 'tabpost/inspect';
exposeToDevTools(client);`;

/** Shown on a page with nothing to inspect. */
export function Guide({ problem }: { problem: string | undefined }): ReactNode {
  return (
    <>
      <Problem text={problem} />
      <main className="guide">
        <h1>No outbox to inspect on this page</h1>
        <p className="tp-muted">The panel connects by itself as soon as there is one.</p>
        <section>
          <h2>If this is your app, and it uses tabpost</h2>
          <p>Opt in on both sides:</p>
          <pre>{WORKER_CODE}</pre>
          <pre>{PAGE_CODE}</pre>
        </section>
        <section>
          <h2>If it is any other site</h2>
          <p>Open tabpost from the browser's toolbar, and switch it on for this site.</p>
        </section>
      </main>
    </>
  );
}
