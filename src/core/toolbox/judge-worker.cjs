// Starts the worker when Leveret runs from its source. In the package, a bundle has this file's name.
require('tsx/cjs');
require('./judge-worker.ts');
