import { useEffect } from 'react';
import { exposeToDevTools } from 'tabpost/inspect';
import { useClient } from 'tabpost/react';
import { cleanName } from '../shared/names.ts';
import type { DemoSchema } from '../shared/types.ts';
import { noteSignOut } from './accounts.ts';
import { Messenger } from './messenger.tsx';
import { Notices } from './notices.tsx';
import { parsePlace } from './place.ts';
import { addressedAccount, href, navigate, useRoute } from './route.ts';
import { ClientContext, connectOptions } from './session.ts';
import { SignIn } from './sign-in.tsx';

export function App() {
  const route = useRoute();
  const account = cleanName(route.user);
  return account ? <SignedIn key={account} account={account} chat={route.chat} /> : <SignIn {...route} />;
}

function SignedIn({ account, chat }: { account: string; chat: string | undefined }) {
  const client = useClient<DemoSchema>(connectOptions(account));

  useEffect(() => client && exposeToDevTools(client), [client]);

  // A sign-out, in this tab or another, closes the client. So does going to another account's address.
  useEffect(
    () =>
      client?.onStatus(({ connection }) => {
        if (connection !== 'closed' || addressedAccount() !== account) return;
        noteSignOut(account);
        navigate(href({}));
      }),
    [client, account],
  );

  return (
    client && (
      <ClientContext value={client}>
        <Notices>
          <Messenger place={parsePlace(account, chat)} />
        </Notices>
      </ClientContext>
    )
  );
}
