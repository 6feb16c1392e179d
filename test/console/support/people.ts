const ALL = { configure: '.*', write: '.*', read: '.*' };

/** Two vhosts, and a user of each kind. Each user's password is its name. */
export const PEOPLE = {
  vhosts: [{ name: '/' }, { name: 'shop' }],
  users: Object.entries({
    guest: 'administrator',
    monitor: 'monitoring',
    reader: 'management',
    seller: 'management',
  }).map(([name, tags]) => ({ name, password: name, tags })),
  permissions: [
    { user: 'guest', vhost: '/', ...ALL },
    { user: 'guest', vhost: 'shop', ...ALL },
    { user: 'monitor', vhost: 'shop', ...ALL },
    { user: 'reader', vhost: '/', configure: '', write: '', read: '.*' },
    { user: 'seller', vhost: 'shop', ...ALL },
  ],
};
