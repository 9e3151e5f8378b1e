import { ApolloClient, gql, HttpLink, InMemoryCache } from '@apollo/client';

const ADD = gql`mutation AddNote($words: String!) { addNote(words: $words) { id words } }`;
const LIST = gql`query Notes { notes { id words } }`;
const client = new ApolloClient({ link: new HttpLink({ uri: '/graphql' }), cache: new InMemoryCache() });

document.querySelector('main').innerHTML = '<p></p><form><input></form>';
client.watchQuery({ query: LIST }).subscribe(({ data }) => {
  document.querySelector('p').textContent = data?.notes.map(({ words }) => words).join(' / ');
});
document.forms[0].onsubmit = (event) => {
  event.preventDefault();
  const variables = { words: event.target[0].value };
  client.mutate({ mutation: ADD, variables, refetchQueries: [LIST] }).then(() => event.target.reset(), alert);
};
