import { createTRPCClient, httpBatchLink } from '@trpc/client';

const client = createTRPCClient({ links: [httpBatchLink({ url: '/trpc' })] });

document.querySelector('main').innerHTML = '<p></p><form><input></form>';
document.forms[0].onsubmit = async (event) => {
  event.preventDefault();
  const { words } = await client.note.add.mutate({ words: event.target[0].value });
  document.querySelector('p').append(words);
  event.target.reset();
};
