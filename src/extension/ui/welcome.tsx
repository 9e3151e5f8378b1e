import { Lock, ShieldCheck } from 'lucide-react';
import type { ReactNode } from 'react';
import { KEEP_DAYS } from '../store.ts';
import { Logo } from './parts.tsx';

const STEPS = [
  [
    'Open a site where you write',
    'A chat, a forum or a comment box. Pin tabpost to the toolbar to keep it at hand.',
  ],
  ['Choose “Protect this site”', 'Press the tabpost button. The browser asks you to allow that one site.'],
  [
    'Send one, then confirm',
    'Your text is kept from the start. Confirm the message that tabpost saw, and each one like it waits out an outage.',
  ],
];

export function Welcome(): ReactNode {
  return (
    <main className="wide welcome">
      <header>
        <Logo size={64} />
        <h1>Write it once, even when the network fails</h1>
        <p className="tp-muted">
          On the sites you choose, tabpost keeps what you send through an outage, a closed tab and a browser
          restart.
        </p>
      </header>
      <ol className="steps">
        {STEPS.map(([title, detail]) => (
          <li className="card" key={title}>
            <h2>{title}</h2>
            <p className="tp-muted">{detail}</p>
          </li>
        ))}
      </ol>
      <section className="guarantee">
        <ShieldCheck size={20} aria-hidden />
        <div>
          <h2>You see what is waiting</h2>
          <p className="tp-muted">
            The number on the button counts waiting messages. If one may already have arrived, tabpost asks
            before it sends it again.
          </p>
        </div>
      </section>
      <section className="guarantee">
        <Lock size={20} aria-hidden />
        <div>
          <h2>Your messages go only to their site</h2>
          <p className="tp-muted">
            tabpost has no server and collects nothing. Your text stays in this browser for {KEEP_DAYS} days.
            It leaves out passwords, codes and payment fields, and never runs in a private window.
          </p>
        </div>
      </section>
      <p>
        <a href="/options.html">Sites and rules</a>
      </p>
    </main>
  );
}
