/** A stock GraphQL Yoga API, whose subscription can't replay what a client has missed. */
import { createServer } from 'node:http';
import { createPubSub, createSchema, createYoga } from 'graphql-yoga';

const typeDefs = `
  type Card { id: ID!, title: String!, column: String!, from: String, randomId: String }
  input CardInput { id: ID!, title: String!, column: String!, from: String }
  type Query { cards(column: String!): [Card!]! }
  type Mutation { save(card: CardInput!, randomId: String): Card! }
  type Subscription { saved: Card! }
`;

export function createBoard() {
  const cards = new Map();
  const events = createPubSub();
  const board = { cards, isMuted: false };
  function save({ id, title, column }, randomId?) {
    const from = cards.get(id)?.column;
    cards.set(id, { id, title, column });
    if (!board.isMuted) events.publish('saved', { id, title, column, from, randomId });
    return cards.get(id);
  }
  const resolvers = {
    Query: { cards: (_root, { column }) => [...cards.values()].filter((card) => card.column === column) },
    Mutation: { save: (_root, { card, randomId }) => save(card, randomId) },
    Subscription: { saved: { subscribe: () => events.subscribe('saved'), resolve: (card) => card } },
  };
  const server = createServer(createYoga({ schema: createSchema({ typeDefs, resolvers }), logging: false }));
  return Object.assign(board, { save, server });
}
