import { useState } from 'react';
import { cleanName, GENERAL, NAME_RULE } from '../shared/names.ts';
import { Avatar } from './avatar.tsx';
import { displayName } from './format.ts';
import icon from './icon.svg';
import { followLink, href, navigate, type Route } from './route.ts';

const SUGGESTED = ['ann', 'bob', 'chi'];

/** `user` is present when the address held a name that can't be used. */
export function SignIn({ user: refused, chat = GENERAL }: Route) {
  const [name, setName] = useState(refused ?? '');
  const [invalid, setInvalid] = useState(Boolean(refused));

  return (
    <main className="sign-in">
      <title>tabpost</title>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          const user = cleanName(name);
          if (user) navigate(href({ user, chat }));
          else setInvalid(true);
        }}
      >
        <img src={icon} alt="" width={48} height={48} />
        <h1>tabpost</h1>
        <p>A chat that never loses, doubles or reorders a message, however many tabs it is open in.</p>
        <label>
          Your name
          <input
            className="field"
            dir="auto"
            value={name}
            onChange={(event) => setName(event.target.value)}
            aria-invalid={invalid}
            autoComplete="off"
            // biome-ignore lint/a11y/noAutofocus: it is the page's only field
            autoFocus
          />
        </label>
        {invalid && (
          <p className="problem" role="alert">
            {NAME_RULE}
          </p>
        )}
        <button type="submit" className="button primary">
          Sign in
        </button>
        <div className="suggested">
          {SUGGESTED.map((user) => (
            <a key={user} className="button" href={href({ user, chat })} onClick={followLink}>
              <Avatar name={user} />
              {displayName(user)}
            </a>
          ))}
        </div>
        <small>Demo only: there are no passwords, and anyone can use any name.</small>
      </form>
    </main>
  );
}
