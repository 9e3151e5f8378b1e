import { type ReactNode, useId, useRef, useState } from 'react';
import { changeSites } from '../actions.ts';
import { guarantee } from '../rules/describe.ts';
import { exportRules, importRules, MAX_FILE_BYTES, parseRules } from '../rules/file.ts';
import type { SiteRules } from '../rules/schema.ts';
import type { SiteChange } from '../store.ts';
import { type ShownSite, useSites, useTask } from './hooks.ts';
import { Button, hostOf, Logo, Problem, StopButton } from './parts.tsx';

export function Options(): ReactNode {
  const sites = useSites();
  const picker = useRef<HTMLInputElement>(null);
  const [incoming, setIncoming] = useState<SiteRules[]>();
  const [run, problem] = useTask();

  async function pick(input: HTMLInputElement): Promise<void> {
    const file = input.files?.[0];
    // So that choosing the same file again, once it is mended, counts as a change.
    input.value = '';
    setIncoming(undefined);
    if (!file) return;
    if (file.size > MAX_FILE_BYTES)
      throw new Error(`${file.name} is over 2 MB, too large for a file of rules.`);
    setIncoming(importRules(await file.text()));
  }

  function replacing({ origin, rules }: SiteRules): SiteChange {
    const remove = sites?.find((site) => site.origin === origin)?.rules.map(({ name }) => name);
    return { origin, put: rules, remove };
  }

  function download(): void {
    const href = URL.createObjectURL(new Blob([exportRules(sites ?? [])], { type: 'application/json' }));
    Object.assign(document.createElement('a'), { href, download: 'tabpost-rules.json' }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  return (
    <main className="wide">
      <header className="row">
        <Logo size={36} />
        <h1 className="grow">Sites and rules</h1>
        <Button onClick={() => picker.current?.click()}>Import…</Button>
        <Button onClick={download}>Export</Button>
        <input
          ref={picker}
          type="file"
          accept=".json"
          hidden
          onChange={({ target }) => run(() => pick(target))}
        />
      </header>
      <Problem text={problem} />
      {incoming && (
        <section className="card tp-busy toned" aria-label="Import">
          <h2>{incoming.length > 0 ? 'Import these rules?' : 'This file has no sites in it'}</h2>
          {incoming.map(({ origin, rules }) => (
            <div key={origin}>
              <strong>{origin}</strong>
              {sites?.some((site) => site.origin === origin) && (
                <span className="tp-muted"> (replaces its rules)</span>
              )}
              <RuleList rules={rules} />
            </div>
          ))}
          <div className="row">
            {incoming.length > 0 && (
              <Button
                primary
                onClick={() =>
                  run(() => changeSites(...incoming.map(replacing)).then(() => setIncoming(undefined)))
                }
              >
                Import and protect
              </Button>
            )}
            <Button onClick={() => setIncoming(undefined)}>Cancel</Button>
          </div>
        </section>
      )}
      {sites?.length === 0 && (
        <section className="card">
          <h2>No site is protected yet</h2>
          <p className="tp-muted">
            Open a site, press the tabpost button and choose “Protect this site”. Or import rules.
          </p>
        </section>
      )}
      {sites?.map((site) => (
        <SiteEditor key={site.origin} site={site} />
      ))}
    </main>
  );
}

function RuleList({ rules }: Pick<SiteRules, 'rules'>): ReactNode {
  return (
    <ul className="rules">
      {rules.map((rule) => (
        <li key={rule.name}>
          <code>{`${rule.kind === 'socket' ? 'WebSocket' : rule.method} ${rule.url}`}</code>
          <span className="tp-muted">{guarantee(rule).title}</span>
        </li>
      ))}
    </ul>
  );
}

function SiteEditor({ site }: { site: ShownSite }): ReactNode {
  const { origin, rules } = site;
  /** Present while the rules are being edited. */
  const [draft, setDraft] = useState<string>();
  /** The rules that the editor opened with. Any that were added since are not the draft's to remove. */
  const opened = useRef<string[]>([]);
  const [run, problem] = useTask();
  const id = useId();
  const save = async (text: string) => {
    await changeSites({ origin, put: parseRules(text), remove: opened.current });
    setDraft(undefined);
  };
  const edit = () => {
    opened.current = rules.map(({ name }) => name);
    setDraft(JSON.stringify(rules, null, 2));
  };
  return (
    <section className="card" aria-label={hostOf(origin)}>
      <div className="row">
        <h2 className="grow">{origin}</h2>
        {!site.allowed && (
          <Button onClick={() => run(() => changeSites({ origin, put: rules, frames: site.frames }))}>
            Allow access
          </Button>
        )}
      </div>
      {draft === undefined ? (
        rules.length > 0 ? (
          <RuleList rules={rules} />
        ) : (
          <p className="tp-muted">No rule yet. The text that you send is kept, but not delivered for you.</p>
        )
      ) : (
        <textarea
          // biome-ignore lint/a11y/noAutofocus: it replaces the button that had the focus
          autoFocus
          aria-label="Rules as JSON"
          aria-invalid={problem !== undefined}
          aria-describedby={problem && id}
          spellCheck={false}
          rows={Math.min(28, draft.split('\n').length + 1)}
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
        />
      )}
      <Problem text={problem} id={id} />
      <div className="row">
        <Button
          primary={draft !== undefined}
          onClick={() => run(() => (draft === undefined ? edit() : save(draft)))}
        >
          {draft === undefined ? 'Edit rules' : 'Save'}
        </Button>
        {draft === undefined ? (
          <StopButton site={site} />
        ) : (
          <Button onClick={() => run(() => setDraft(undefined))}>Cancel</Button>
        )}
      </div>
    </section>
  );
}
