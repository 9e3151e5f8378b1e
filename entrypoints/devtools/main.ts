import { browser } from 'wxt/browser';

browser.devtools.panels.create('tabpost', '', '/devtools-panel.html');
