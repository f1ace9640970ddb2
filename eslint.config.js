import js from '@eslint/js';
import globals from 'globals';

export default [
  {ignores: ['build*/', 'web/vendor/']},
  js.configs.recommended,
  {files: ['web/**'], languageOptions: {globals: globals.browser}},
  {files: ['tests/**', 'bench/**', 'scripts/**'], languageOptions: {globals: {...globals.node, ...globals.browser}}},
];
