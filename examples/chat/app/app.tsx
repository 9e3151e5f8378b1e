import { useEffect, useLayoutEffect } from 'react';
import { exposeToDevTools } from 'tabpost/inspect';
import { useClient } from 'tabpost/react';
import { cleanName } from '../shared/names.ts';
import type { DemoSchema } from '../shared/types.ts';
import { Messenger } from './messenger.tsx';
import { parsePlace } from './place.ts';
import { href, navigate, useRoute } from './route.ts';
import { ClientContext, connectOptions, setSignedIn } from './session.ts';
import { SignIn } from './sign-in.tsx';
import { forgetStored } from './stored.ts';

export function App() {
  const route = useRoute();
  const account = cleanName(route.user);
  return account ? <SignedIn key={account} account={account} chat={route.chat} /> : <SignIn {...route} />;
}

function SignedIn({ account, chat }: { account: string; chat: string | undefined }) {
  const client = useClient<DemoSchema>(connectOptions(account));

  useLayoutEffect(() => setSignedIn(account, true), [account]);
  useEffect(() => client && exposeToDevTools(client), [client]);

  // A sign-out, in this tab or another, closes the client. So does going to another account's address.
  useEffect(
    () =>
      client?.onStatus(({ connection }) => {
        const addressed = cleanName(new URLSearchParams(location.search).get('user'));
        if (connection !== 'closed' || addressed !== account) return;
        setSignedIn(account, false);
        forgetStored(account);
        navigate(href({}));
      }),
    [client, account],
  );

  return (
    client && (
      <ClientContext value={client}>
        <Messenger place={parsePlace(account, chat)} />
      </ClientContext>
    )
  );
}
