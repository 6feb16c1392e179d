import { render } from 'preact';
import { App } from './app/app.tsx';
import { escapeDirectionControls } from './app/direction-controls.ts';
import { applyTheme, storedTheme } from './app/theme.ts';

applyTheme(storedTheme());
escapeDirectionControls();
render(<App />, document.body);
