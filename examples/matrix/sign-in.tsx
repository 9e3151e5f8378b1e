import { useActionState } from 'react';
import { call, urlOf } from './api.ts';

export interface Login {
  account: string;
  token: string;
  room: string;
}

export const storedLogin = (): Login | undefined =>
  JSON.parse(localStorage.getItem('login') ?? 'null') ?? undefined;

async function signIn(form: FormData): Promise<void> {
  const field = (name: string) => String(form.get(name));
  const identifier = { type: 'm.id.user', user: field('user').trim() };
  const json = { type: 'm.login.password', identifier, password: field('password') };
  const { user_id, access_token: token } = await call<{ user_id: string; access_token: string }>(
    urlOf(['login']),
    { json },
  );
  const room = field('room').trim();
  const { room_id } = await call<{ room_id: string }>(urlOf(room ? ['join', room] : ['createRoom']), {
    token,
    json: {},
  });
  const login: Login = { account: user_id, token, room: room_id };
  localStorage.setItem('login', JSON.stringify(login));
  location.reload();
}

/** `last` is the login that has ended. Its entries wait for the next. */
export function SignIn({ last }: { last?: Login }) {
  const [failed, submit, isBusy] = useActionState<{ form: FormData; message: string } | undefined, FormData>(
    (_last, form) =>
      signIn(form).then(
        () => undefined,
        ({ message }) => ({ form, message }),
      ),
    undefined,
  );
  const typed = (name: string) => failed?.form.get(name)?.toString();
  return (
    <form className="sign-in" action={submit}>
      <input
        name="user"
        aria-label="User"
        placeholder="User"
        defaultValue={typed('user') ?? last?.account}
        autoComplete="username"
        required
      />
      <input name="password" aria-label="Password" placeholder="Password" type="password" required />
      <input
        name="room"
        aria-label="Room"
        placeholder="Room, or empty for a new one"
        defaultValue={typed('room') ?? last?.room}
      />
      <button type="submit" disabled={isBusy}>
        Sign in
      </button>
      {failed && <p role="alert">{failed.message}</p>}
    </form>
  );
}
