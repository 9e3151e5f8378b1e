import { LogOut } from 'lucide-react';
import { useState } from 'react';
import { draftList } from 'tabpost/chat';
import { Dialog } from '../dialog.tsx';
import { count, reasonOf } from '../format.ts';
import { IconButton } from '../icon-button.tsx';
import { useNotify } from '../notices.tsx';
import { type DemoClient, useDemoClient } from '../session.ts';

const inWords = new Intl.ListFormat('en');

/** Asks first if anything that the user wrote is only on this device. */
export function SignOut() {
  const client = useDemoClient();
  const notify = useNotify();
  const [unsent, setUnsent] = useState<string>();

  const signOut = (discard: boolean) => {
    setUnsent(undefined);
    client.signOut({ discard }).catch((error) => notify({ title: 'Not signed out', text: reasonOf(error) }));
  };
  const ask = () => {
    const found = describeUnsent(client);
    if (found) setUnsent(found);
    else signOut(false);
  };

  return (
    <>
      <IconButton icon={LogOut} label="Sign out" onClick={ask} />
      {unsent && (
        <Dialog title="Sign out?" onClose={() => setUnsent(undefined)}>
          <div className="question">
            <p>You have {unsent} on this device.</p>
            <p>What you keep is there when you next sign in here, and waiting messages go out then.</p>
            <div>
              <button type="button" className="button danger" onClick={() => signOut(true)}>
                Discard and sign out
              </button>
              <button type="button" className="button primary" data-autofocus onClick={() => signOut(false)}>
                Keep and sign out
              </button>
            </div>
          </div>
        </Dialog>
      )}
    </>
  );
}

/** "2 unsent messages and 1 draft", or else an empty string. */
function describeUnsent(client: DemoClient): string {
  const types = client.outbox.entries
    .filter(({ state }) => state !== 'sent')
    .map(({ payload }) => payload.type);
  const drafts = [...draftList(client).drafts.values()];
  const amounts = {
    'unsent message': types.filter((type) => type === 'chat.send').length,
    'unsent change': types.filter((type) => type !== 'chat.send' && type !== 'chat.read').length,
    draft: drafts.length,
    'chosen file': drafts.flatMap(({ files }) => files).length,
  };
  return inWords.format(
    Object.entries(amounts).flatMap(([noun, amount]) => (amount ? count(amount, noun) : [])),
  );
}
