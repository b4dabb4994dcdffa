'use strict';

const js = require('@eslint/js');
const globals = require('globals');

const MARKUP_SINKS = ['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'setHTMLUnsafe', 'srcdoc',
    'createContextualFragment'];

module.exports = [
    { ignores: ['build/'] },
    js.configs.recommended,
    {
        rules: {
            eqeqeq: 'error',
            'max-len': ['error', 100],
            'no-unused-vars': ['error', { argsIgnorePattern: '^_' }],
            'no-var': 'error',
            'prefer-const': 'error',
        },
    },
    // The driver gets none of Node's globals, since a cell may declare the same names.
    {
        files: ['src/guest/**/*.js'],
        languageOptions: { sourceType: 'commonjs', ecmaVersion: 2022 },
    },
    {
        files: ['src/console/**/*.js'],
        languageOptions: { globals: globals.browser },
        rules: {
            'no-restricted-properties': ['error', ...MARKUP_SINKS.map((property) => (
                { property, message: 'Build nodes with h(), so that text stays text.' }))],
        },
    },
    { files: ['docs/**'], languageOptions: { globals: globals.node } },
    { files: ['tests/**'], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
